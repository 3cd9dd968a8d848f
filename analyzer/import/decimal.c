#include "analyzer/import/decimal.h"

/* Any exponent beyond this gives zero or an overflow, however many digits a token has. */
#define EXPONENT_CAP 1000000000

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
    *exponent = 0;
    if (at == end)
        return true;
    if (*at != 'e' && *at != 'E')
        return false;
    at++;
    bool negative = at < end && *at == '-';

    if (at < end && (*at == '-' || *at == '+'))
        at++;
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end && *exponent < EXPONENT_CAP; at++)
        *exponent = *exponent * 10 + (*at - '0');
    if (negative)
        *exponent = -*exponent;
    return true;
}

/* The first `wanted` digits as a number, padded with zeros and rounded by the next digit. */
static bool take_digits(const char *at, const char *end, int64_t wanted, int64_t *value)
{
    int64_t sum = 0;

    for (; wanted >= 0 && (at < end || sum != 0); wanted--) {
        if (at < end && *at == '.')
            at++;
        int digit = at < end ? *at++ - '0' : 0;

        if (wanted == 0)
            digit = digit >= 5;
        else if (__builtin_mul_overflow(sum, 10, &sum))
            return false;
        if (__builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return true;
}

bool decimal_parse(const char *text, size_t length, int scale, int64_t *value)
{
    const char *end = text + length;
    bool negative = length > 0 && *text == '-';
    const char *first = text + negative;
    const char *point = skip_digits(first, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    int64_t exponent = 0;
    int64_t magnitude = 0;

    if (point == first || !parse_exponent(last, end, &exponent) ||
        !take_digits(first, last, (point - first) + exponent + scale, &magnitude))
        return false;
    *value = negative ? -magnitude : magnitude;
    return true;
}
