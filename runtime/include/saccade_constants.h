/* Written by runtime/tools/constants.py. NAME_1, NAME_2, ... add up to the constant. */
#ifndef SACCADE_CONSTANTS_H
#define SACCADE_CONSTANTS_H

#define SACV_LOG2_E SACV_SPLAT(SACV_PICK(0x1.71547652b82fep+0, 0x1.715476p+0))
#define SACV_SQRT_HALF SACV_SPLAT(SACV_PICK(0x1.6a09e667f3bcdp-1, 0x1.6a09e6p-1))
#define SACV_TWO_OVER_PI SACV_SPLAT(SACV_PICK(0x1.45f306dc9c883p-1, 0x1.45f306p-1))
#define SACV_TWO_THIRDS_1 SACV_SPLAT(SACV_PICK(0x1.5555555555555p-1, 0x1.555556p-1))
#define SACV_TWO_THIRDS_2 SACV_SPLAT(SACV_PICK(0x1.5555555555555p-55, -0x1.555556p-26))
#define SACV_HALF_PI_1 SACV_SPLAT(SACV_PICK(0x1.921fb54442d18p+0, 0x1.921fb6p+0))
#define SACV_HALF_PI_2 SACV_SPLAT(SACV_PICK(0x1.1a62633145c07p-54, -0x1.777a5cp-25))
#define SACV_HALF_PI_3 SACV_SPLAT(SACV_PICK(-0x1.f1976b7ed8fbcp-110, -0x1.ee59dap-50))
/* All but the last part of these are short, so that their products with a small integer are exact. */
#define SACV_LN2_1 SACV_SPLAT(SACV_PICK(0x1.62e42fefa38p-1, 0x1.62e4p-1))
#define SACV_LN2_2 SACV_SPLAT(SACV_PICK(0x1.ef35793c7673p-45, 0x1.7f7d1cp-20))
#define SACV_SHORT_HALF_PI_1 SACV_SPLAT(SACV_PICK(0x1.921fb544p+0, 0x1.922p+0))
#define SACV_SHORT_HALF_PI_2 SACV_SPLAT(SACV_PICK(0x1.0b462p-34, -0x1.2cp-18))
#define SACV_SHORT_HALF_PI_3 SACV_SPLAT(SACV_PICK(-0x1.cb3b399ep-55, 0x1.1108p-26))
#define SACV_SHORT_HALF_PI_4 SACV_SPLAT(SACV_PICK(0x1.1701b839a252p-88, 0x1.a308d4p-41))

/* exp(x) = 1 + x + x^2 P(x), with relative errors of 2^-57.6 and 2^-28.0. */
#define SACV_EXP_P(x) SACV_PICK(SACV_POLY10(x, 0x1.000000000000cp-1, 0x1.5555555555516p-3, 0x1.555555554fe5fp-5, \
    0x1.1111111120dd7p-7, 0x1.6c16c185ec874p-10, 0x1.a01a014ee7b4bp-13, 0x1.a019960993714p-16, \
    0x1.71ded4ca0ef5ap-19, 0x1.28b0ac705a4dp-22, 0x1.adfd8401e73dp-26), SACV_POLY5(x, 0x1.fffff8p-2, 0x1.55548ep-3, \
    0x1.555b98p-5, 0x1.123bdap-7, 0x1.685168p-10))

/* 2 atanh(s) = 2 s + s^3 P(s^2), with relative errors of 2^-59.4 and 2^-30.2. */
#define SACV_LOG_P(x) SACV_PICK(SACV_POLY7(x, 0x1.5555555555594p-1, 0x1.999999997f72ep-2, 0x1.249249423c5aap-2, \
    0x1.c71c51d52a896p-3, 0x1.7466485abee29p-3, 0x1.39a0dec3b57d7p-3, 0x1.2f0d55470728ep-3), SACV_POLY3(x, \
    0x1.55557ap-1, 0x1.995ed8p-2, 0x1.31e03cp-2))

/* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), with relative errors of 2^-73.2 and 2^-36.7. */
#define SACV_FINE_LOG_P(x) SACV_PICK(SACV_POLY8(x, 0x1.9999999999995p-2, 0x1.249249249315p-2, 0x1.c71c71c564452p-3, \
    0x1.745d183dec2f9p-3, 0x1.3b135fff9be14p-3, 0x1.112112a37a93cp-3, 0x1.de26220f8dd9dp-4, 0x1.eb761d17b89p-4), \
    SACV_POLY3(x, 0x1.999a02p-2, 0x1.2451d4p-2, 0x1.dfbd08p-3))

/* sin(x) = x + x^3 P(x^2), with relative errors of 2^-57.8 and 2^-27.8. */
#define SACV_SIN_P(x) SACV_PICK(SACV_POLY6(x, -0x1.5555555555547p-3, 0x1.111111110f5c9p-7, -0x1.a01a019bbe97cp-13, \
    0x1.71de353164643p-19, -0x1.ae5e30013acfep-26, 0x1.5d83719d1cbd4p-33), SACV_POLY3(x, -0x1.555544p-3, \
    0x1.1106d6p-7, -0x1.992462p-13))

/* cos(x) = 1 - x^2 / 2 + x^4 P(x^2), with relative errors of 2^-63.6 and 2^-32.9. */
#define SACV_COS_P(x) SACV_PICK(SACV_POLY6(x, 0x1.5555555555549p-5, -0x1.6c16c16c14c2fp-10, 0x1.a01a019c34c9ap-16, \
    -0x1.27e4f7b3d63c2p-22, 0x1.1ee9b39891e03p-29, -0x1.8f925fd1c8647p-37), SACV_POLY3(x, 0x1.55554ap-5, \
    -0x1.6c0c1ep-10, 0x1.99e334p-16))

/* tanh(x) = x + x^3 P(x^2), with relative errors of 2^-56.3 and 2^-27.7. */
#define SACV_TANH_P(x) SACV_PICK(SACV_POLY11(x, -0x1.55555555554f9p-2, 0x1.111111110a79dp-3, -0x1.ba1ba1b4d37dep-5, \
    0x1.664f4772eeaap-6, -0x1.226e157319413p-7, 0x1.d6cf12fb7eabfp-9, -0x1.7d67dd1e84383p-10, 0x1.3361643c7a234p-11, \
    -0x1.df32372eccf59p-13, 0x1.4345fb3785c34p-14, -0x1.0d1ca4041bdf4p-16), SACV_POLY5(x, -0x1.555532p-2, \
    0x1.1106fep-3, -0x1.b8378p-5, 0x1.52095ep-6, -0x1.7567ecp-8))

#endif
