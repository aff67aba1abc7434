/* Marks regions of C or C++ for `taken analyze`, on x86-64 and AArch64. This header needs no library.
 *
 *     for (size_t i = 0; i < n; i++) {
 *         TAKEN_BEGIN();
 *         sum += a[i] * b[i];
 *     }
 *     TAKEN_END();
 *
 * TAKEN_SCOPE() begins a region that ends with the enclosing block.
 *
 * The markers vanish unless one of these is defined:
 *   TAKEN_MARKERS       the bytes that IACA and OSACA also read. The program traps when it reaches them.
 *   TAKEN_MARKERS_SAFE  instructions that do nothing, so the program still runs.
 */
#ifndef TAKEN_MARKERS_H
#define TAKEN_MARKERS_H

#if !defined(TAKEN_MARKERS) && !defined(TAKEN_MARKERS_SAFE)

#define TAKEN_BEGIN() ((void)0)
#define TAKEN_END() ((void)0)
#define TAKEN_SCOPE() ((void)0)

#else

/* Bytes, not mnemonics, so that -masm=intel makes no difference. */
#if defined(__x86_64__) && defined(TAKEN_MARKERS_SAFE)
#define TAKEN_BEGIN_TEXT_ ".byte 0x0f, 0x1f, 0x80, 0x74, 0x6b, 0x6e, 111"
#define TAKEN_END_TEXT_ ".byte 0x0f, 0x1f, 0x80, 0x74, 0x6b, 0x6e, 222"
#elif defined(__x86_64__)
#define TAKEN_BEGIN_TEXT_ "ud2\n\t.byte 0xbb, 111, 0, 0, 0, 0x64, 0x67, 0x90"
#define TAKEN_END_TEXT_ ".byte 0xbb, 222, 0, 0, 0, 0x64, 0x67, 0x90\n\tud2"
#elif defined(__aarch64__) && defined(TAKEN_MARKERS_SAFE)
#define TAKEN_BEGIN_TEXT_ "movz xzr, #0x6b74\n\tmovz xzr, #111"
#define TAKEN_END_TEXT_ "movz xzr, #0x6b74\n\tmovz xzr, #222"
#elif defined(__aarch64__)
#define TAKEN_BEGIN_TEXT_ ".inst 0\n\tmov x1, #111\n\t.inst 0x1f2003d5"
#define TAKEN_END_TEXT_ "mov x1, #222\n\t.inst 0x1f2003d5\n\t.inst 0"
#else
#error "taken's markers are for x86-64 and AArch64"
#endif

/* Clobbering memory keeps loads and stores on their side of a marker. The register that IACA's bytes
 * overwrite is left undeclared on purpose: declaring it would change the allocation of the code being
 * analysed. */
#define TAKEN_BEGIN() __asm__ __volatile__(TAKEN_BEGIN_TEXT_ ::: "memory")
#define TAKEN_END() __asm__ __volatile__(TAKEN_END_TEXT_ ::: "memory")

static __inline__ __attribute__((always_inline)) void taken_end_scope_(const char *scope)
{
    (void)scope;
    TAKEN_END();
}

#define TAKEN_PASTE_(prefix, line) prefix##line
#define TAKEN_SCOPE_NAME_(line) TAKEN_PASTE_(taken_scope_, line)
#define TAKEN_SCOPE()                                                                                        \
    const char TAKEN_SCOPE_NAME_(__LINE__) __attribute__((cleanup(taken_end_scope_), unused)) = 0;           \
    TAKEN_BEGIN()

#endif
#endif
