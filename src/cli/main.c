#include <taken/taken.h>

int main(void)
{
    printf("taken %s\n", taken_version());
    return 0;
}
