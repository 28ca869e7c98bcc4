#include "client/cli/format.h"

#include "client/cli/message.h"
#include "client/cli/npy.h"

#include <string.h>

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define EXPORT "export the numbers as text or .npy"

static const struct foreign {
    const char *magic;
    size_t size;
    const char *kind;
    const char *advice;
} foreign_formats[] = {
    {MAGIC("\x1f\x8b"), "a gzip file", "unpack it: gzip -dc FILE | rcs-cli ..."},
    {MAGIC("BZh"), "a bzip2 file", "unpack it: bzip2 -dc FILE | rcs-cli ..."},
    {MAGIC("\xfd\x37zXZ"), "an xz file", "unpack it: xz -dc FILE | rcs-cli ..."},
    {MAGIC("\x28\xb5\x2f\xfd"), "a zstd file", "unpack it: zstd -dc FILE | rcs-cli ..."},
    {MAGIC("PK\x03\x04"), "a zip archive, such as a .npz or a workbook",
     "take one array out (unzip -p FILE NAME.npy | rcs-cli ...), or save the sheet as CSV"},
    {MAGIC("\xd0\xcf\x11\xe0"), "an Excel workbook", "save the sheet as CSV"},
    {MAGIC("\x80"), "a Python pickle or other binary data", "save the array with numpy.save"},
    {MAGIC("\x89HDF"), "an HDF5 file", EXPORT},
    {MAGIC("PAR1"), "a Parquet file", EXPORT},
    {MAGIC("\xff\xfe\0\0"), "UTF-32 text", "convert it: iconv -f UTF-32 -t UTF-8 FILE | rcs-cli ..."},
    {MAGIC("\xff\xfe"), "UTF-16 text", "convert it: iconv -f UTF-16 -t UTF-8 FILE | rcs-cli ..."},
    {MAGIC("\xfe\xff"), "UTF-16 text", "convert it: iconv -f UTF-16 -t UTF-8 FILE | rcs-cli ..."},
};

static bool starts_with(const struct source *source, const char *magic, size_t size)
{
    return source->size >= size && memcmp(source->bytes, magic, size) == 0;
}

bool format_detect(const struct source *source, enum format *format)
{
    *format = starts_with(source, MAGIC(NPY_MAGIC)) ? FORMAT_NPY : FORMAT_TEXT;
    if (*format == FORMAT_NPY)
        return true;

    for (size_t i = 0; i < sizeof foreign_formats / sizeof *foreign_formats; i++) {
        const struct foreign *foreign = &foreign_formats[i];
        if (starts_with(source, foreign->magic, foreign->size))
            return refuse("%s: this is %s; %s", source->name, foreign->kind, foreign->advice);
    }
    if (memchr(source->bytes, '\0', source->size))
        return refuse("%s: this has NUL bytes, so it is binary data or UTF-16; rcs-cli reads UTF-8 text and .npy",
                      source->name);
    return true;
}
