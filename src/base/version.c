#include <taken/common.h>

const char *taken_version(void)
{
    return TAKEN_VERSION;
}
