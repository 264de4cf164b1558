/* The C side of external_opaque.sac. */
#include <ctype.h>

static inline void shout(void **text) {
    for (char *letter = *text; *letter; letter++) *letter = toupper(*letter);
}
