/* Written by runtime/tools/constants.py. NAME_1, NAME_2, ... add up to the constant. */
#ifndef SACCADE_CONSTANTS_H
#define SACCADE_CONSTANTS_H

#define SACV_LOG2_E SACV_SPLAT(SACV_PICK(0x1.71547652b82fep+0, 0x1.715476p+0))
#define SACV_LOG10_E SACV_SPLAT(SACV_PICK(0x1.bcb7b1526e50ep-2, 0x1.bcb7b2p-2))
#define SACV_LN2 SACV_SPLAT(SACV_PICK(0x1.62e42fefa39efp-1, 0x1.62e43p-1))
#define SACV_LN10_1 SACV_SPLAT(SACV_PICK(0x1.26bb1bbb55516p+1, 0x1.26bb1cp+1))
#define SACV_LN10_2 SACV_SPLAT(SACV_PICK(-0x1.f48ad494ea3e9p-53, -0x1.12aabap-25))
#define SACV_TAN_EIGHTH_PI SACV_SPLAT(SACV_PICK(0x1.a827999fcef32p-2, 0x1.a8279ap-2))
#define SACV_TAN_THREE_EIGHTHS_PI SACV_SPLAT(SACV_PICK(0x1.3504f333f9de6p+1, 0x1.3504f4p+1))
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
#define SACV_LOG10_2_1 SACV_SPLAT(SACV_PICK(0x1.34413509f8p-2, 0x1.344p-2))
#define SACV_LOG10_2_2 SACV_SPLAT(SACV_PICK(-0x1.80433b83b532ap-44, 0x1.3509f8p-18))
#define SACV_SHORT_HALF_PI_1 SACV_SPLAT(SACV_PICK(0x1.921fb544p+0, 0x1.922p+0))
#define SACV_SHORT_HALF_PI_2 SACV_SPLAT(SACV_PICK(0x1.0b462p-34, -0x1.2cp-18))
#define SACV_SHORT_HALF_PI_3 SACV_SPLAT(SACV_PICK(-0x1.cb3b399ep-55, 0x1.1108p-26))
#define SACV_SHORT_HALF_PI_4 SACV_SPLAT(SACV_PICK(0x1.1701b839a252p-88, 0x1.a308d4p-41))

/* Horner's rule on pairs of terms, which halves the chain of dependences for one more product. */
#define SACV_POLY1(x, a) SACV_SPLAT(a)
#define SACV_POLY2(x, a, b) SACV_MADD(x, SACV_SPLAT(b), SACV_SPLAT(a))
#define SACV_POLY3(x, a, b, ...) SACV_MADD(x * x, SACV_POLY1(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY4(x, a, b, ...) SACV_MADD(x * x, SACV_POLY2(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY5(x, a, b, ...) SACV_MADD(x * x, SACV_POLY3(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY6(x, a, b, ...) SACV_MADD(x * x, SACV_POLY4(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY7(x, a, b, ...) SACV_MADD(x * x, SACV_POLY5(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY8(x, a, b, ...) SACV_MADD(x * x, SACV_POLY6(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY9(x, a, b, ...) SACV_MADD(x * x, SACV_POLY7(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY10(x, a, b, ...) SACV_MADD(x * x, SACV_POLY8(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY11(x, a, b, ...) SACV_MADD(x * x, SACV_POLY9(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY12(x, a, b, ...) SACV_MADD(x * x, SACV_POLY10(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY13(x, a, b, ...) SACV_MADD(x * x, SACV_POLY11(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY14(x, a, b, ...) SACV_MADD(x * x, SACV_POLY12(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY15(x, a, b, ...) SACV_MADD(x * x, SACV_POLY13(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY16(x, a, b, ...) SACV_MADD(x * x, SACV_POLY14(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY17(x, a, b, ...) SACV_MADD(x * x, SACV_POLY15(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY18(x, a, b, ...) SACV_MADD(x * x, SACV_POLY16(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY19(x, a, b, ...) SACV_MADD(x * x, SACV_POLY17(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY20(x, a, b, ...) SACV_MADD(x * x, SACV_POLY18(x, __VA_ARGS__), SACV_POLY2(x, a, b))
#define SACV_POLY21(x, a, b, ...) SACV_MADD(x * x, SACV_POLY19(x, __VA_ARGS__), SACV_POLY2(x, a, b))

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

/* x cot(x) = 1 + x^2 P(x^2), with relative errors of 2^-57.0 and 2^-27.3. */
#define SACV_COT_P(x) SACV_PICK(SACV_POLY9(x, -0x1.555555555556ep-2, -0x1.6c16c16c10cebp-6, -0x1.1566abc40efcp-9, \
    -0x1.bbd776903c82cp-13, -0x1.66a9711ae9d24p-16, -0x1.22721810c27bfp-19, -0x1.d8d569389cce7p-23, \
    -0x1.68bbf7c417bd5p-26, -0x1.abfbd75ac9b64p-29), SACV_POLY4(x, -0x1.555542p-2, -0x1.6c28e4p-6, -0x1.12c1dp-9, \
    -0x1.0450b2p-12))

/* asin(x) = x + x^3 P(x^2), with relative errors of 2^-55.8 and 2^-27.6. */
#define SACV_ASIN_P(x) SACV_PICK(SACV_POLY12(x, 0x1.5555555555399p-3, 0x1.333333336d0c6p-4, 0x1.6db6db438bf1dp-5, \
    0x1.f1c72bdb3836fp-6, 0x1.6e89fd4d337c6p-6, 0x1.1c6b575742861p-6, 0x1.c70876a6feda2p-7, 0x1.8e7ce740fc94ep-7, \
    0x1.ae2946e15bc09p-8, 0x1.3e5cdb40af60fp-6, -0x1.075a90079030dp-6, 0x1.04975b2137fa3p-5), SACV_POLY5(x, \
    0x1.5555c8p-3, 0x1.330246p-4, 0x1.747212p-5, 0x1.8caecep-6, 0x1.58f46p-5))

/* atan(x) = x + x^3 P(x^2), with relative errors of 2^-59.3 and 2^-25.4. */
#define SACV_ATAN_P(x) SACV_PICK(SACV_POLY11(x, -0x1.555555555553bp-2, 0x1.9999999995497p-3, -0x1.2492492297dbbp-3, \
    0x1.c71c70de57901p-4, -0x1.745cf80d4e8bp-4, 0x1.3b110b8ab9eb8p-4, -0x1.10eb25cb71f75p-4, 0x1.df07578a82b3p-5, \
    -0x1.9cb05f6d6d1c2p-5, 0x1.378199d52548fp-5, -0x1.24b8a472f36cfp-6), SACV_POLY4(x, -0x1.555448p-2, \
    0x1.9921ccp-3, -0x1.1c1aaep-3, 0x1.4939c6p-4))

/* tanh(x) = x + x^3 P(x^2), with relative errors of 2^-56.3 and 2^-27.7. */
#define SACV_TANH_P(x) SACV_PICK(SACV_POLY11(x, -0x1.55555555554f9p-2, 0x1.111111110a79dp-3, -0x1.ba1ba1b4d37dep-5, \
    0x1.664f4772eeaap-6, -0x1.226e157319413p-7, 0x1.d6cf12fb7eabfp-9, -0x1.7d67dd1e84383p-10, 0x1.3361643c7a234p-11, \
    -0x1.df32372eccf59p-13, 0x1.4345fb3785c34p-14, -0x1.0d1ca4041bdf4p-16), SACV_POLY5(x, -0x1.555532p-2, \
    0x1.1106fep-3, -0x1.b8378p-5, 0x1.52095ep-6, -0x1.7567ecp-8))

/* sinh(x) = x + x^3 P(x^2), with relative errors of 2^-61.7 and 2^-26.2. */
#define SACV_SINH_P(x) SACV_PICK(SACV_POLY5(x, 0x1.5555555555559p-3, 0x1.111111110f651p-7, 0x1.a01a01b005cfcp-13, \
    0x1.71ddf80867c8cp-19, 0x1.af5f39d1caf75p-26), SACV_POLY2(x, 0x1.5554aep-3, 0x1.1228dp-7))

/* cosh(x) = 1 + x^2 P(x^2), with relative errors of 2^-58.0 and 2^-33.2. */
#define SACV_COSH_P(x) SACV_PICK(SACV_POLY5(x, 0x1.000000000000cp-1, 0x1.555555554fdf9p-5, 0x1.6c16c1860b85p-10, \
    0x1.a01995abb34cdp-16, 0x1.28b106a442964p-22), SACV_POLY3(x, 0x1p-1, 0x1.5554e4p-5, 0x1.6d5156p-10))

/* expm1(x) = x + x^2 P(x), with relative errors of 2^-61.5 and 2^-26.1. */
#define SACV_EXPM1_P(x) SACV_PICK(SACV_POLY11(x, 0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554cp-5, \
    0x1.111111110f655p-7, 0x1.6c16c16c1b324p-10, 0x1.a01a01b00361cp-13, 0x1.a01a018b459a1p-16, \
    0x1.71ddf80fc3466p-19, 0x1.27e5197d81067p-22, 0x1.af5f2baf230adp-26, 0x1.1f1041ec64f7bp-29), SACV_POLY5(x, \
    0x1.fffffep-2, 0x1.5554aep-3, 0x1.555722p-5, 0x1.1228ccp-7, 0x1.6b6536p-10))

/* 2^x = 1 + x log(2) + x^2 P(x), with relative errors of 2^-57.7 and 2^-28.0. */
#define SACV_EXP2_P(x) SACV_PICK(SACV_POLY10(x, 0x1.ebfbdff82c5a5p-3, 0x1.c6b08d704a069p-5, 0x1.3b2ab6fb9ffbp-7, \
    0x1.5d87fe78bb42dp-10, 0x1.4309130f147dbp-13, 0x1.ffcbfbf15723fp-17, 0x1.62bfc71c16d7ep-20, \
    0x1.b525fb6661ce7p-24, 0x1.e61c1517c1f97p-28, 0x1.e849c89933911p-32), SACV_POLY5(x, 0x1.ebfbd8p-3, \
    0x1.c6af84p-5, 0x1.3b30b2p-7, 0x1.5f0654p-10, 0x1.3f8e34p-13))

/* (1 - x)^(-1/3) = 1 + x P(x), with relative errors of 2^-31.5 and 2^-18.0. */
#define SACV_CBRT_P(x) SACV_PICK(SACV_POLY6(x, 0x1.555556aa3cc32p-2, 0x1.c71c75f86be9bp-3, 0x1.61f2d0d7b2b43p-3, \
    0x1.26f2a1874e548p-3, 0x1.040f859f89c3bp-3, 0x1.cf69374dd6218p-4), SACV_POLY3(x, 0x1.5553dp-2, 0x1.ca1c26p-3, \
    0x1.65e25ep-3))

/* erf(x) = x + x P(x^2), with relative errors of 2^-56.0 and 2^-29.3. */
#define SACV_ERF_P(x) SACV_PICK(SACV_POLY12(x, 0x1.06eba8214db68p-3, -0x1.812746b0379b1p-2, 0x1.ce2f21a04082ep-4, \
    -0x1.b82ce311eba5fp-6, 0x1.565bccf79918cp-8, -0x1.c02db00a4932ep-11, 0x1.f9a2b66c1a28p-14, \
    -0x1.f4ca130bd4b37p-17, 0x1.b97dc7cd14904p-20, -0x1.5bfb9f8386962p-23, 0x1.d6d1129df1c7dp-27, \
    -0x1.aadfed8c5cab7p-31), SACV_POLY7(x, 0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2cfp-4, -0x1.b7f858p-6, \
    0x1.53ff92p-8, -0x1.a3c95cp-11, 0x1.48edeep-14))

/* 1 / gamma(1 + x) = 1 + x P(x), with relative errors of 2^-58.0 and 2^-28.3. */
#define SACV_INVERSE_GAMMA_P(x) SACV_PICK(SACV_POLY15(x, 0x1.2788cfc6fb619p-1, -0x1.4fcf4026afa26p-1, \
    -0x1.5815e8fa2719ep-5, 0x1.5512320b43364p-3, -0x1.59af103c2f1cfp-5, -0x1.3b4af282dc91dp-7, 0x1.d919c52467184p-8, \
    -0x1.317113a54d784p-10, -0x1.c364f93f98ae2p-13, 0x1.0c8ab3456ba09p-13, -0x1.51cf955dbdd27p-16, \
    -0x1.503900f2f3511p-20, 0x1.306080ae6dda4p-20, -0x1.aecaba12e3b4ap-23, 0x1.36674f7e04edap-28), SACV_POLY8(x, \
    0x1.2788dp-1, -0x1.4fcf44p-1, -0x1.581832p-5, 0x1.5513e6p-3, -0x1.59853cp-5, -0x1.3c4022p-7, 0x1.d165cep-8, \
    -0x1.1614b6p-10))

/* erf(1 + x) = 1 - exp(P(x)), with relative errors of 2^-54.7 and 2^-26.9. */
#define SACV_LOG_ERFC_P(x) SACV_PICK(SACV_POLY17(x, -0x1.d97fbf27aa2a2p+0, -0x1.51c9b0006c199p+1, \
    -0x1.afabc11a31d4fp-1, -0x1.5477f090cf0a6p-5, 0x1.48c9d20436883p-7, -0x1.033f34c18252bp-9, \
    0x1.f1a6dbd99f95dp-13, 0x1.b9fcd2cb75f74p-16, -0x1.c9e1905a137c7p-16, 0x1.48d5bec3a813p-17, \
    -0x1.2f92bbeafb4c2p-19, 0x1.42e8c9ebf0fbbp-22, 0x1.b48961d288c7p-28, -0x1.cc2adb3522688p-27, \
    0x1.abd2f4b99fd25p-29, -0x1.83e279816753cp-32, 0x1.2958963512f31p-36), SACV_POLY7(x, -0x1.d97fcp+0, \
    -0x1.51c99ep+1, -0x1.afaec8p-1, -0x1.53a786p-5, 0x1.423d3cp-7, -0x1.d4edap-10, 0x1.7290eap-13))

/* erfc(a) exp(a^2) (1 + 2 a) = 1 + t P(t - 3/8), with relative errors of 2^-54.2 and 2^-26.6. */
#define SACV_ERFC_P(x) SACV_PICK(SACV_POLY21(x, 0x1.6cf18e62bc3eap-1, -0x1.4944aa401f543p+1, 0x1.77895e399d1abp+2, \
    -0x1.46f612dfc6cdbp+3, 0x1.c6617d241b4f6p+3, -0x1.f8f096c424ca1p+3, 0x1.b372925a83d6bp+3, -0x1.0a5a7a3e1d3e6p+3, \
    0x1.42482894a8b13p+1, 0x1.0bd930276c2eap+0, -0x1.87ac0d1fc6e2bp+0, 0x1.797d7f22ab30fp-2, 0x1.dc0bfdb34ad4cp-2, \
    -0x1.449885a431e48p-2, -0x1.ea1001bb86709p-4, 0x1.61d3baf7e6faap-3, 0x1.e464aadfcd45cp-6, -0x1.7695d1bbd5f79p-4, \
    -0x1.eb46765186b8p-17, 0x1.6c8e1a9b40746p-5, -0x1.21e2035bee2a9p-6), SACV_POLY9(x, 0x1.87e348p-1, \
    -0x1.e97bbep+0, 0x1.d12598p+0, -0x1.655752p-2, -0x1.4cae0ap-1, 0x1.4ac764p-3, 0x1.7bb19ep-2, -0x1.f7eb04p-10, \
    -0x1.b3e7e6p-3))

#endif
