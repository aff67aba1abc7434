/* A program whose hot paths a compiler cannot guess. It also compiles as C++. */
#ifndef ROUNDS
#define ROUNDS 20000
#endif

#define APART __attribute__((noinline))

volatile int sink;

APART void usual(int value)
{
    sink += value;
}

APART void unusual(int value)
{
    sink -= value;
}

APART void never(int value)
{
    sink *= value;
}

void (*volatile handlers[2])(int) = { usual, unusual };

static inline int mix(int value)
{
    if (value % 4 == 0)
        return sink * 7;
    return value + sink;
}

/* Compilers expect an equality to be false, and here it is nearly always true. */
APART void choose(int value)
{
    if (value / (ROUNDS - ROUNDS / 100) == 0) {
        usual(value);
        sink = 1;
    } else {
        unusual(mix(value));
        sink ^= 2;
    }
    if (value < 0)
        never(value);
}

APART void dispatch(int value)
{
    handlers[value % 50 == 0](value);
    sink = mix(value);
}

#ifdef __cplusplus
struct Meter {
    int total = 0;
    explicit Meter(int start)
    {
        for (int i = 0; i < start % 3; i++)
            total += sink;
    }
};
#endif

int work(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        choose(i);
        dispatch(i);
#ifdef __cplusplus
        sink = Meter(i).total;
#endif
    }
    return 0;
}

#ifndef LIBRARY
int main(void)
{
    return work();
}
#endif
