// Chebyshev fits, highest power first. Written by tools/fit_polynomials.py.
#pragma once

namespace fusedloss {

// expm1(x) = x + x^2 P(x), |x| <= 0.347
template <class T> struct Expm1Series;
template <> struct Expm1Series<float> {  // P is within 0.55 eps
  static constexpr double coefficients[] = {0.001392626785673201, 0.00836324691772461,
                                            0.04166655242443085, 0.16666576266288757, 0.5};
};
template <> struct Expm1Series<double> {  // P is within 0.48 eps
  static constexpr double coefficients[] = {
      2.5100494788905042e-08, 2.76202305675069e-07,  2.7557268229963227e-06, 2.4801520996825697e-05,
      0.00019841269863201828, 0.0013888888917406447, 0.008333333333330032,   0.04166666666662374,
      0.16666666666666669,    0.5000000000000001};
};

// expm1(x) = x + x^2 P(x), within half a step of Powers
template <class T> struct StepExpm1Series;
template <> struct StepExpm1Series<float> {  // P is within 21 eps
  static constexpr double coefficients[] = {0.1666671633720398, 0.5000024437904358};
};
template <> struct StepExpm1Series<double> {  // P is within 2.7e+02 eps
  static constexpr double coefficients[] = {0.0013889034639665864, 0.008333449934107185,
                                            0.04166666666495362, 0.16666666665296223, 0.5};
};

// 2 atanh(u/2) = u + u^3 P(u^2), |u| <= 2/3
template <class T> struct AtanhSeries;
template <> struct AtanhSeries<float> {  // P is within 0.0076 eps
  static constexpr double coefficients[] = {0.00011340366472722962, 0.00042395375203341246,
                                            0.002233778592199087, 0.012499907985329628,
                                            0.0833333358168602};
};
template <> struct AtanhSeries<double> {  // P is within 0.051 eps
  static constexpr double coefficients[] = {
      7.708149584676058e-08, 1.6785073149234694e-07, 9.156170486122155e-07, 4.063151057646418e-06,
      1.87812142638414e-05,  8.877826861632417e-05,  0.0004340277874588926, 0.0022321428568050105,
      0.012500000000004563,  0.08333333333333333};
};

// log1p(x) = x + x^2 P(x), 0 <= x <= 1/4
template <class T> struct Log1pSeries;
template <> struct Log1pSeries<float> {  // P is within 0.067 eps
  static constexpr double coefficients[] = {0.07802361249923706, -0.15068526566028595,
                                            0.19805365800857544, -0.24988961219787598,
                                            0.33333101868629456, -0.5};
};
template <> struct Log1pSeries<double> {  // P is within 0.033 eps
  static constexpr double coefficients[] = {-0.017711443645764546,
                                            0.04799344723271527,
                                            -0.07289543931619043,
                                            0.08832745393180486,
                                            -0.09955542395181592,
                                            0.1110576225171767,
                                            -0.12499554716208398,
                                            0.1428568926554105,
                                            -0.16666665759582452,
                                            0.1999999998035144,
                                            -0.24999999999778152,
                                            0.3333333333333235,
                                            -0.5};
};

// log cosh x = x^2/2 + x^4 P(x^2), |x| <= ln 2
template <class T> struct LogCoshSeries;
template <> struct LogCoshSeries<float> {  // P is within 0.071 eps
  static constexpr double coefficients[] = {-0.0004993785987608135, 0.0020946937147527933,
                                            -0.006730806082487106, 0.02222132310271263,
                                            -0.0833333283662796};
};
template <> struct LogCoshSeries<double> {  // P is within 0.16 eps
  static constexpr double coefficients[] = {
      -6.488230742592926e-07, 3.472346098236645e-06, -1.1409480780688087e-05,
      3.2572120202369704e-05, -9.09382136576265e-05, 0.000256572277657526,
      -0.0007386021203900347, 0.0021869488036929843, -0.006746031744504988,
      0.022222222222203953,   -0.0833333333333333};
};

// 2^(i / count) for each i below count
template <class T> struct Powers;
template <> struct Powers<float> {
  static constexpr int count = 32;
  static constexpr float values[] = {1.0,
                                     1.0218971967697144,
                                     1.0442737340927124,
                                     1.0671404600143433,
                                     1.0905077457427979,
                                     1.114386796951294,
                                     1.1387885808944702,
                                     1.1637248992919922,
                                     1.1892070770263672,
                                     1.215247392654419,
                                     1.2418577671051025,
                                     1.2690509557724,
                                     1.2968395948410034,
                                     1.3252366781234741,
                                     1.3542555570602417,
                                     1.3839099407196045,
                                     1.4142135381698608,
                                     1.4451807737350464,
                                     1.4768261909484863,
                                     1.5091644525527954,
                                     1.5422108173370361,
                                     1.5759809017181396,
                                     1.610490322113037,
                                     1.6457555294036865,
                                     1.6817928552627563,
                                     1.7186193466186523,
                                     1.7562521696090698,
                                     1.7947090864181519,
                                     1.8340080976486206,
                                     1.8741676807403564,
                                     1.9152065515518188,
                                     1.9571441411972046};
};
template <> struct Powers<double> {
  static constexpr int count = 16;
  static constexpr double values[] = {1.0,
                                      1.0442737824274138,
                                      1.0905077326652577,
                                      1.1387886347566916,
                                      1.189207115002721,
                                      1.241857812073484,
                                      1.2968395546510096,
                                      1.3542555469368927,
                                      1.4142135623730951,
                                      1.4768261459394993,
                                      1.5422108254079407,
                                      1.6104903319492543,
                                      1.681792830507429,
                                      1.7562521603732995,
                                      1.8340080864093424,
                                      1.9152065613971474};
};

}  // namespace fusedloss
