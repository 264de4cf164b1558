/* The C side of external_streams.sac. */
#include <stdio.h>

static inline void rewound(FILE **stream) { rewind(*stream); }
