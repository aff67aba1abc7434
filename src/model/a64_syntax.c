#include "model/a64_syntax.h"

#include "base/macros.h"

#include <ctype.h>

static unsigned bytes_of_letter(char letter)
{
    static const char letters[] = "bhsdq";
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? 1U << (found - letters) : 0;
}

/* What follows the number of v0.4s, v0.s[1] or z0.d. */
static void read_arrangement(struct operand *operand, const char *text)
{
    char *letter = (char *)text;
    unsigned lanes = *text == '.' ? (unsigned)strtoul(text + 1, &letter, 10) : 0;
    unsigned element = bytes_of_letter(*letter);
    operand->bytes = element * MAX(lanes, 1);
    operand->traits = TRAIT(VECTOR) | TRAIT(SIMD) | trait_of_width(element * 8) |
                      (operand->bytes == 16 ? TRAIT(Q) : 0) | (lanes ? 0 : TRAIT(LANE));
}

static bool read_register(struct operand *operand, const char *word)
{
    char *rest;
    unsigned number = (unsigned)strtoul(word + 1, &rest, 10) % 32;
    bool is_zero = is_one_of(word, "xzr wzr"), is_stack = is_one_of(word, "sp wsp");
    if (!is_zero && !is_stack && (!isdigit((unsigned char)word[1]) || !strchr("xwbhsdqvzp", word[0])))
        return false;
    operand->number = (uint8_t)(FIRST_VECTOR + number);
    if (is_stack || word[0] == 'x' || word[0] == 'w') {
        operand->number = is_zero ? NO_REGISTER : is_stack ? STACK_POINTER : (uint8_t)number;
        operand->bytes = word[0] == 'w' ? 4 : 8;
        operand->traits = trait_of_width(operand->bytes * 8);
    } else if (word[0] == 'v') {
        read_arrangement(operand, rest);
    } else if (word[0] == 'z') {
        read_arrangement(operand, rest);
        operand->bytes = SVE_BYTES;
        operand->traits = (operand->traits & ~TRAIT(LANE)) | TRAIT(SVE) | TRAIT(Q);
    } else if (word[0] == 'p') {
        operand->number = (uint8_t)(FIRST_MASK + number % 16);
        operand->traits = TRAIT(SVE);
        operand->merges = strcmp(rest, "/m") == 0;
    } else {
        operand->bytes = bytes_of_letter(word[0]);
        operand->traits =
            TRAIT(VECTOR) | (operand->bytes == 16 ? TRAIT(Q) : trait_of_width(operand->bytes * 8));
    }
    return true;
}

static void add_word(struct syntax *syntax, const char *word, struct operand operand)
{
    struct operand *last = syntax->count ? &syntax->operands[syntax->count - 1] : NULL;
    bool is_number = word[0] == '#' || starts_with(word, "0x");
    uint64_t value = is_number ? strtoull(word + (word[0] == '#'), NULL, 0) : 0;
    syntax->counts_vectors |= strcmp(word, "vl") == 0;
    if (is_number && last && (last->kind == OPERAND_SHIFT || last->kind == OPERAND_EXTEND) && !last->value) {
        last->value = value;
        return;
    }
    operand.value = value;
    operand.kind = is_number                                ? OPERAND_NUMBER
                   : is_one_of(word, "lsl lsr asr ror msl") ? OPERAND_SHIFT
                   : starts_with(word + 1, "xt")            ? OPERAND_EXTEND
                   : read_register(&operand, word)          ? OPERAND_REGISTER
                                                            : OPERAND_OTHER;
    operand.shifts_left = strcmp(word, "lsl") == 0;
    if (syntax->count < MOST_OPERANDS)
        syntax->operands[syntax->count++] = operand;
}

void a64_read_syntax(struct syntax *syntax, const char *text)
{
    struct operand place = { .number = NO_REGISTER };
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, " ,{}[]!");
        char word[32];
        (void)snprintf(word, sizeof word, "%.*s", (int)length, at);
        if (length)
            add_word(syntax, word, place);
        else if (*at == '[' && at > text && at[-1] != ' ')
            length = strcspn(at, "]") + (strchr(at, ']') != NULL); /* the index of a lane */
        else if (*at == '{' || *at == '}')
            place.in_list = *at == '{';
        else if (*at == '[' || *at == ']')
            place.after_address = !(place.in_address = *at == '[');
        syntax->pre_indexed |= *at == '!';
        at += MAX(length, 1);
    }
}
