# Programs that can be made to fail. They are never installed, and the released ones have none of this code.
