#include "compiler/stablehlo/translate/special_functions.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace hlod::stablehlo {
namespace {

using enum Opcode;
using enum Direction;
using Numbers = absl::Span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = std::numbers::pi;

// Polynomials have their highest coefficient first.

// M. Giles, "Approximating the erfinv function", GPU Computing Gems, 2011. XLA has the same, so
// normal random numbers agree with its own to the last places.
constexpr double kInverseCentral32[] = {2.81022636e-08,  3.43273939e-07, -3.5233877e-06,
                                        -4.39150654e-06, 0.00021858087,  -0.00125372503,
                                        -0.00417768164,  0.246640727,    1.50140941};
constexpr double kInverseTail32[] = {-0.000200214257, 0.000100950558, 0.00134934322,
                                     -0.00367342844,  0.00573950773,  -0.0076224613,
                                     0.00943887047,   1.00167406,     2.83297682};
constexpr double kInverseCentral64[] = {
    -3.64441206401782e-21,  -1.6850591381820166e-19, 1.28584807152564e-18,
    1.1157877678025181e-17, -1.333171662854621e-16,  2.0972767875968562e-17,
    6.637638134358324e-15,  -4.054566272975207e-14,  -8.151934197605472e-14,
    2.6335093153082323e-12, -1.2975133253453532e-11, -5.415412054294628e-11,
    1.0512122733215323e-09, -4.112633980346984e-09,  -2.9070369957882005e-08,
    4.2347877827932404e-07, -1.3654692000834679e-06, -1.3882523362786469e-05,
    0.00018673420803405714, -0.000740702534166267,   -0.006033670871430149,
    0.24015818242558962,    1.6536545626831027};
constexpr double kInverseMiddle64[] = {
    2.2137376921775787e-09, 9.075656193888539e-08,  -2.7517406297064545e-07,
    1.8239629214389228e-08, 1.5027403968909828e-06, -4.013867526981546e-06,
    2.9234449089955446e-06, 1.2475304481671779e-05, -4.7318229009055734e-05,
    6.828485145957318e-05,  2.4031110387097894e-05, -0.0003550375203628475,
    0.0009532893797373805,  -0.0016882755560235047, 0.002491442096107851,
    -0.003751208507569241,  0.005370914553590064,   1.0052589676941592,
    3.0838856104922208};
constexpr double kInverseTail64[] = {
    -2.7109920616438573e-11, -2.555641816996525e-10,  1.5076572693500548e-09,
    -3.789465440126737e-09,  7.61570120807834e-09,    -1.496002662714924e-08,
    2.914795345090108e-08,   -6.771199775845234e-08,  2.2900482228026655e-07,
    -9.9298272942317e-07,    4.526062597223154e-06,   -1.968177810553167e-05,
    7.599527703001776e-05,   -0.00021503011930044477, -0.00013871931833623122,
    1.0103004648645344,      4.849906401408584};

// S. Moshier's fits, from the Cephes library: erfc, and the Chebyshev series of the Bessel
// function.
constexpr double kErfcNear32[] = {0.02326819970068386, -0.1387039388740657, 0.3687424674597105,
                                  -0.5824733027278666, 0.6210004621745983,  -0.4944515323274145,
                                  0.3404879937665872,  -0.2741127028184656, 0.5638259427386472};
constexpr double kErfcFar32[] = {-10.47766399936249,  12.97719955372516, -7.495518717768503,
                                 2.921019019210786,   -1.0152652792027,  0.4218463358204948,
                                 -0.2820767439740514, 0.5641895067754075};
constexpr double kErfcNearAbove[] = {2.461969814735305e-10, 0.5641895648310689, 7.463210564422699,
                                     48.63719709856814,     196.5208329560771,  526.4451949954773,
                                     934.5285271719576,     1027.5518868951572, 557.5353353693994};
constexpr double kErfcNearBelow[] = {1.0,
                                     13.228195115474499,
                                     86.70721408859897,
                                     354.9377788878199,
                                     975.7085017432055,
                                     1823.9091668790973,
                                     2246.3376081871097,
                                     1656.6630919416134,
                                     557.5353408177277};
constexpr double kErfcFarAbove[] = {0.5641895835477551, 1.275366707599781,  5.019050422511805,
                                    6.160210979930536,  7.4097426995044895, 2.9788666537210022};
constexpr double kErfcFarBelow[] = {1.0,
                                    2.2605286322011726,
                                    9.396035249380015,
                                    12.048953980809666,
                                    17.08144507475659,
                                    9.608968090632859,
                                    3.369076451000815};
constexpr double kBesselNear[] = {
    2.7779141127610464e-18,  -2.111421214358166e-17,  1.5536319577362005e-16,
    -1.1055969477353862e-15, 7.600684294735408e-15,   -5.042185504727912e-14,
    3.223793365945575e-13,   -1.9839743977649436e-12, 1.1736186298890901e-11,
    -6.663489723502027e-11,  3.625590281552117e-10,   -1.8872497517228294e-09,
    9.381537386495773e-09,   -4.445059128796328e-08,  2.0032947535521353e-07,
    -8.568720264695455e-07,  3.4702513081376785e-06,  -1.3273163656039436e-05,
    4.781565107550054e-05,   -0.00016176081582589674, 0.0005122859561685758,
    -0.0015135724506312532,  0.004156422944312888,    -0.010564084894626197,
    0.024726449030626516,    -0.05294598120809499,    0.1026436586898471,
    -0.17641651835783406,    0.25258718644363365};
constexpr double kBesselFar[] = {
    7.517296310842105e-18,   4.414348323071708e-18,   -4.6503053684893586e-17,
    -3.209525921993424e-17,  2.96262899764595e-16,    3.3082023109209285e-16,
    -1.8803547755107825e-15, -3.8144030724370075e-15, 1.0420276984128802e-14,
    4.272440016711951e-14,   -2.1015418427726643e-14, -4.0835511110921974e-13,
    -7.198551776245908e-13,  2.0356285441470896e-12,  1.4125807436613782e-11,
    3.2526035830154884e-11,  -1.8974958123505413e-11, -5.589743462196584e-10,
    -3.835380385964237e-09,  -2.6314688468895196e-08, -2.512236237870209e-07,
    -3.882564808877691e-06,  -0.00011058893876262371, -0.009761097491361469,
    0.7785762350182801};

// Lanczos's approximation of the gamma function, for g = 7.
constexpr double kLanczosG = 7;
constexpr double kLanczosFirst = 0.99999999999980993;
constexpr double kLanczos[] = {676.5203681218851,     -1259.1392167224028,   771.3234287776531,
                               -176.6150291621406,    12.507343278686905,    -0.13857109526572012,
                               9.984369578019572e-06, 1.5056327351493116e-07};

// B(2k) / (2k)! for k from 1, where B are the Bernoulli numbers.
constexpr double kEulerMaclaurin[] = {
    0.08333333333333333,   -0.001388888888888889,  3.306878306878307e-05,  -8.267195767195768e-07,
    2.08767569878681e-08,  -5.284190138687493e-10, 1.3382536530684679e-11, -3.3896802963225827e-13,
    8.586062056277845e-15, -2.174868698558062e-16, 5.5090028283602295e-18, -1.3954464685812522e-19};

bool IsDouble(Term x) { return x->type() == ElementType::kF64; }
Term Abs(Term x) { return x.Apply(kAbs); }
Term Over(double numerator, Term x) { return x.With(numerator) / x; }
Term IsWhole(Term x) { return x.Is(kEq, x.Apply(kFloor)); }
Term IsEven(Term x) { return IsWhole(x * 0.5); }

// Clenshaw's recurrence, for twice the series' argument.
Term Chebyshev(Term x, Numbers coefficients) {
  Term before = x.With(0.0);
  Term last = before;
  Term sum = x.With(coefficients[0]);
  for (const double coefficient : coefficients.subspan(1)) {
    before = std::exchange(last, sum);
    sum = x * last - before + coefficient;
  }
  return (sum - before) * 0.5;
}

// Below one half, a gamma function is reflected from 1 - x. Both then take z = that argument - 1.
struct Lanczos {
  explicit Lanczos(Term x)
      : reflects(x.Is(kLt, 0.5)),
        z(x.Apply(kNegate).Where(reflects, x - 1.0)),
        t(z + (kLanczosG + 0.5)),
        log_t((z / (kLanczosG + 0.5)).Apply(kLogPlusOne) + std::log(kLanczosG + 0.5)),
        series(x.With(kLanczosFirst)) {
    for (size_t k = 0; k < std::size(kLanczos); ++k)
      series = series + Over(kLanczos[k], z + static_cast<double>(k + 1));
  }

  Term reflects;
  Term z;
  Term t;
  Term log_t;
  Term series;
};

// In [-pi/2, pi/2], and a multiple of pi from pi x. The subtraction is exact.
Term Angle(Term x) { return (x - x.Apply(kRoundNearestEven)) * kPi; }

}  // namespace

Term Erfc(Term x) {
  const Term size = Abs(x);
  Term tail;  // erfc(size) / exp(-size^2)
  if (IsDouble(x)) {
    const Term is_near = size.Is(kLt, 8.0);
    tail = Polynomial(size, kErfcNearAbove).Where(is_near, Polynomial(size, kErfcFarAbove)) /
           Polynomial(size, kErfcNearBelow).Where(is_near, Polynomial(size, kErfcFarBelow));
  } else {
    const Term inverse = Over(1, size);
    const Term square = inverse * inverse;
    tail =
        Polynomial(square, kErfcNear32).Where(size.Is(kLt, 2.0), Polynomial(square, kErfcFar32)) *
        inverse;
  }
  constexpr double kUnderflow = 30;  // The polynomials overflow long after the result is zero.
  const Term right = x.With(0.0).Where(size.Is(kGt, kUnderflow),
                                       (x * x).Apply(kNegate).Apply(kExponential) * tail);
  const Term outer = (x.With(2.0) - right).Where(x.Is(kLt, 0.0), right);
  return (x.With(1.0) - x.Apply(kErf)).Where(size.Is(kLt, 1.0), outer);
}

Term ErfInverse(Term x) {
  const Term w = (x * x.Apply(kNegate)).Apply(kLogPlusOne).Apply(kNegate);
  const Term root = w.Apply(kSqrt);
  Term factor;
  if (IsDouble(x)) {
    const Term outer = Polynomial(root - 3.25, kInverseMiddle64)
                           .Where(w.Is(kLt, 16.0), Polynomial(root - 5.0, kInverseTail64));
    factor = Polynomial(w - 3.125, kInverseCentral64).Where(w.Is(kLt, 6.25), outer);
  } else {
    factor = Polynomial(w - 2.5, kInverseCentral32)
                 .Where(w.Is(kLt, 5.0), Polynomial(root - 3.0, kInverseTail32));
  }
  return x * x.With(kInfinity).Where(Abs(x).Is(kEq, 1.0), factor);
}

// log gamma(z + 1) = log sqrt(2 pi) + (z + 1/2) log t - t + log series. Dividing t by its logarithm
// keeps the product from overflowing before the result does.
Term LogGamma(Term x) {
  const auto [reflects, z, t, log_t, series] = Lanczos(x);
  const Term direct = (z + 0.5 - t / log_t) * log_t + 0.5 * std::log(2 * kPi) + series.Apply(kLog);
  const Term log_sine = Abs(Angle(x)).Apply(kSine).Apply(kLog);
  const Term at_pole = log_sine.Is(kEq, -kInfinity);
  const Term reflected =
      x.With(kInfinity).Where(at_pole, x.With(std::log(kPi)) - log_sine - direct);
  const Term value =
      x.With(0.0).Where(x.Is(kEq, 1.0) | x.Is(kEq, 2.0), reflected.Where(reflects, direct));
  return x.With(kInfinity).Where(Abs(x).Is(kEq, kInfinity), value);
}

// digamma(z + 1) = log t + series' / series - g / t, and digamma(x) = digamma(1 - x) - pi cot(pi
// x).
Term Digamma(Term x) {
  const auto [reflects, z, t, log_t, series] = Lanczos(x);
  Term slope = x.With(0.0);
  for (size_t k = 0; k < std::size(kLanczos); ++k) {
    const Term divisor = z + static_cast<double>(k + 1);
    slope = slope - Over(kLanczos[k], divisor * divisor);
  }
  const Term direct = log_t + slope / series - Over(kLanczosG, t);
  const Term reflected = direct - Angle(x).Apply(kCosine) * kPi / Angle(x).Apply(kSine);
  return x.With(kNan).Where(x.Is(kLe, 0.0) & IsWhole(x), reflected.Where(reflects, direct));
}

// The first terms of the sum of (q + k)^-s, and Euler and Maclaurin's formula for the rest, from a:
//   a^-s (a / (s - 1) + 1/2 + sum over k of B(2k) / (2k)! s (s + 1) ... (s + 2k - 2) / a^(2k - 1))
Term Zeta(Term s, Term q) {
  constexpr int kTerms = 10;
  const Term exponent = s.Apply(kNegate);
  Term head = q.Apply(kPower, exponent);
  for (int k = 1; k < kTerms; ++k)
    head = head + (q + static_cast<double>(k)).Apply(kPower, exponent);
  const Term a = q + static_cast<double>(kTerms);
  const Term inverse_square = Over(1, a * a);
  Term nested = s.With(kEulerMaclaurin[std::size(kEulerMaclaurin) - 1]);
  for (size_t k = std::size(kEulerMaclaurin) - 1; k > 0; --k) {
    const double step = 2.0 * static_cast<double>(k);
    nested = nested * ((s + (step - 1)) * (s + step) * inverse_square) + kEulerMaclaurin[k - 1];
  }
  const Term first = a.Apply(kPower, exponent);
  // For a large s the correction overflows, long after the rest has ceased to count.
  const double epsilon =
      IsDouble(s) ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Term has_converged = Abs(first).Is(kLe, Abs(head) * (epsilon / 16)) & s.Is(kGt, a);
  Term value = head.Where(has_converged, head + first * (a / (s - 1.0) + 0.5 + s / a * nested));

  const Term is_negative = q.Is(kLe, 0.0);
  value = s.With(kNan).Where(s.Is(kLt, 1.0) | (is_negative & IsWhole(s).Apply(kNot)), value);
  value = s.With(kInfinity).Where(IsEven(s), kNan).Where(is_negative & IsWhole(q), value);
  return s.With(kInfinity).Where(s.Is(kEq, 1.0), value);
}

// (-1)^(n + 1) n! zeta(n + 1, x)
Term Polygamma(Term n, Term x) {
  const Term size = LogGamma(n + 1.0).Apply(kExponential) * Zeta(n + 1.0, x);
  const Term value = Digamma(x).Where(n.Is(kEq, 0.0), size.Apply(kNegate).Where(IsEven(n), size));
  return value.Where(IsWhole(n) & n.Is(kGe, 0.0), kNan);
}

Term BesselI1e(Term x) {
  constexpr size_t kNearTerms32 = 17;
  constexpr size_t kFarTerms32 = 7;
  const Term size = Abs(x);
  const Term near = Chebyshev(size * 0.5 - 2.0,
                              IsDouble(x) ? kBesselNear : Numbers(kBesselNear).last(kNearTerms32));
  const Term far = Chebyshev(Over(32, size) - 2.0,
                             IsDouble(x) ? kBesselFar : Numbers(kBesselFar).last(kFarTerms32));
  return x.Apply(kSign) * (size * near).Where(size.Is(kLe, 8.0), far / size.Apply(kSqrt));
}

// Floats of one sign are in the order of their bits.
Term NextAfter(Term x, Term target) {
  Builder& b = *x.builder;
  const int width = BitWidth(x->type());
  const ElementType word = IntegerType(width, false);
  const auto sign_bit = static_cast<int64_t>(uint64_t{1} << (width - 1));
  const Term from = x.With(b.BitcastConvert(x, word));
  const Term to = x.With(b.BitcastConvert(target, word));
  const Term size = from & ~sign_bit;
  const Term shrinks = size.Is(kGt, to & ~sign_bit) | ((from ^ to) & sign_bit).Is(kNe, 0);
  const Term stepped =
      ((to & sign_bit) | 1).Where(size.Is(kEq, 0), (from - 1).Where(shrinks, from + 1));
  const Term has_arrived = from.Is(kEq, to) | ((from | to) & ~sign_bit).Is(kEq, 0);
  const Term next = x.With(b.BitcastConvert(to.Where(has_arrived, stepped), x->type()));
  return x.Where(x.Is(kNe, x), target.Where(target.Is(kNe, target), next));
}

}  // namespace hlod::stablehlo
