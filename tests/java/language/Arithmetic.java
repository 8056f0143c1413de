package language;

import static support.Show.show;

import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleToLongFunction;
import java.util.function.IntBinaryOperator;
import java.util.function.LongBinaryOperator;

/** Every operator on every pair of awkward values, often enough to be compiled. */
public class Arithmetic {
    static final long[] WHOLE = {
        0, 1, -1, 2, -7, 31, 32, 63, 64, 255, 65_535, Integer.MAX_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE, Long.MIN_VALUE,
    };
    static final double[] REAL = {
        0.0, -0.0, 0.1, -2.5, 3e9, -1e19, 16_777_217, Double.MIN_VALUE, Double.MAX_VALUE, Double.NEGATIVE_INFINITY, Double.NaN,
    };
    static final int ROUNDS = 30;

    static void longs(String name, LongBinaryOperator operator) {
        long digest = 0;
        for (int round = 0; round < ROUNDS; round++) {
            for (long a : WHOLE) {
                for (long b : WHOLE) {
                    try {
                        digest = digest * 1_000_003 + operator.applyAsLong(a, b);
                    } catch (ArithmeticException e) {
                        digest++;
                    }
                }
            }
        }
        System.out.println(name + " " + Long.toHexString(digest));
    }

    static void ints(String name, IntBinaryOperator operator) {
        longs("int " + name, (a, b) -> operator.applyAsInt((int) a, (int) b));
    }

    static void reals(String name, DoubleBinaryOperator operator) {
        longs("real " + name, (a, b) -> Double.doubleToLongBits(operator.applyAsDouble(real(a), real(b))));
    }

    static double real(long selector) {
        return REAL[java.util.stream.IntStream.range(0, WHOLE.length).filter(i -> WHOLE[i] == selector).sum() % REAL.length];
    }

    static void convert(String name, DoubleToLongFunction conversion) {
        show(name, () -> java.util.Arrays.stream(REAL).mapToLong(conversion).toArray());
    }

    public static void main(String[] arguments) {
        ints("+ - *", (a, b) -> (a + b) * (a - b) - -a);
        ints("/", (a, b) -> a / b);
        ints("%", (a, b) -> a % b);
        ints("by constants", (a, b) -> a / 7 + b % 8 + a / -1 + b / 4 + a % -3);
        ints("shifts", (a, b) -> (a << b) ^ (a >> b) * 3 ^ (a >>> b) * 5);
        ints("narrowing", (a, b) -> (byte) a + (short) b * (char) a);
        ints("bits", (a, b) -> Integer.bitCount(a) + Integer.numberOfLeadingZeros(b) * Integer.numberOfTrailingZeros(a) + Integer.reverseBytes(b));
        ints("min, max, abs", (a, b) -> Math.min(a, b) * 3 + Math.max(a, b) + Math.abs(a));
        ints("exact", (a, b) -> Math.addExact(a, b) ^ Math.multiplyExact(a, b));
        ints("switch", (a, b) -> switch (a) { case -1 -> 1; case 0 -> 2; case 1 -> 3; case 2 -> 4; default -> 5; }
                * switch (b) { case Integer.MIN_VALUE -> 7; case 255 -> 11; case Integer.MAX_VALUE -> 13; default -> 17; });
        longs("+ - *", (a, b) -> (a + b) * (a - b) - -a);
        longs("/", (a, b) -> a / b);
        longs("%", (a, b) -> a % b);
        longs("shifts", (a, b) -> (a << b) ^ (a >> b) * 3 ^ (a >>> b) * 5);
        longs("compare", (a, b) -> (a < b ? 1 : 0) + (a >= b ? 2 : 0) + (a == b ? 4 : 0) + Long.compareUnsigned(a, b) * 8);
        longs("high product", Math::multiplyHigh);
        longs("through reals", (a, b) -> (long) (float) a ^ (long) (double) b);
        reals("+ - * /", (a, b) -> (a + b) * (a - b) / -b);
        reals("%", (a, b) -> a % b);
        reals("float", (a, b) -> (float) a * (float) b + (float) a % (float) b);
        reals("compare", (a, b) -> (a < b ? 1 : 0) + (a > b ? 2 : 0) + (a == b ? 4 : 0) + (!(a <= b) ? 8 : 0) + (!((float) a >= (float) b) ? 16 : 0));
        reals("min", Math::min);
        reals("max", Math::max);
        reals("roots and rounding", (a, b) -> Math.sqrt(Math.abs(a)) + Math.floor(b) - Math.ceil(a) * Math.rint(b));
        convert("to int", a -> (int) a);
        convert("to long", a -> (long) a);
        convert("float to char", a -> (char) (float) a);
    }
}
