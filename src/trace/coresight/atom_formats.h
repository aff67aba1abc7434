/* The atom packets, as X(bits, count) for each header from 0xc0 on. The oldest atom is bit 0, and 1 is E. */
#pragma once

/* clang-format off */
/* Format 6 is a run of E atoms and one more of either kind. */
#define ATOM_RUN(X, last, n) X(((1U << ((n) + 3)) - 1) | (last##U << ((n) + 3)), (n) + 4)
#define SEVEN_ATOM_RUNS(X, last, n) \
    ATOM_RUN(X, last, n), ATOM_RUN(X, last, (n) + 1), ATOM_RUN(X, last, (n) + 2), ATOM_RUN(X, last, (n) + 3), \
    ATOM_RUN(X, last, (n) + 4), ATOM_RUN(X, last, (n) + 5), ATOM_RUN(X, last, (n) + 6)
#define ATOM_RUNS(X, last) SEVEN_ATOM_RUNS(X, last, 0), SEVEN_ATOM_RUNS(X, last, 7), SEVEN_ATOM_RUNS(X, last, 14)

#define ATOM_FORMATS(X) \
    ATOM_RUNS(X, 1),                                                        /* 0xc0: format 6 */ \
    X(0x00, 5), X(0x0a, 5), X(0x15, 5),                                     /* 0xd5: format 5 */ \
    X(0, 2), X(1, 2), X(2, 2), X(3, 2),                                     /* 0xd8: format 2 */ \
    X(0xe, 4), X(0x0, 4), X(0xa, 4), X(0x5, 4),                             /* 0xdc: format 4 */ \
    ATOM_RUNS(X, 0),                                                        /* 0xe0: format 6 */ \
    X(0x1e, 5),                                                             /* 0xf5: format 5 */ \
    X(0, 1), X(1, 1),                                                       /* 0xf6: format 1 */ \
    X(0, 3), X(1, 3), X(2, 3), X(3, 3), X(4, 3), X(5, 3), X(6, 3), X(7, 3)  /* 0xf8: format 3 */
/* clang-format on */
