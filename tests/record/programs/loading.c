/* Loads each library that is named, calls its `entry`, prints that address and unloads it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*entry)(void) = library ? (void (*)(void))dlsym(library, "entry") : NULL;
        if (!entry)
            return 1;
        entry();
        printf("%p\n", (void *)entry);
        dlclose(library);
    }
    return 0;
}
