// flags: -XX:CompileThresholdScaling=0.02
package compiler;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntBinaryOperator;
import java.util.stream.IntStream;

/** Loops that have been unrolled, or whose exits have been rewritten, make the same trips at the edges of their ranges. */
public class Loops {
    static final int MIN = Integer.MIN_VALUE, MAX = Integer.MAX_VALUE;
    static final int[] NUMBERS = IntStream.range(0, 100).map(i -> i * i ^ 77).toArray();
    static final List<Integer> LIST = new ArrayList<>(IntStream.of(NUMBERS).boxed().toList());

    /** Trains the loop on a usual range, and then tries short ones near zero and near each end of the integers. */
    static void check(String label, IntBinaryOperator loop) {
        long hash = 0;
        for (int round = 0; round < 300; round++) {
            hash += loop.applyAsInt(0, 90 + round % 8);
        }
        for (int base : new int[] {0, 95, -4, MIN + 1, MAX - 14}) {
            for (int low = base; low < base + 3; low++) {
                for (int high = base; high < base + 11; high++) {
                    try {
                        hash = hash * 31 + loop.applyAsInt(low, high);
                    } catch (RuntimeException e) {
                        hash = hash * 31 + e.getClass().getName().hashCode();
                    }
                }
            }
        }
        System.out.println(label + ": " + Long.toHexString(hash));
    }

    public static void main(String[] args) {
        check("up", (low, high) -> {
            int sum = 0;
            for (int i = low; i < high; i++) sum = sum * 3 + i;
            return sum;
        });
        check("up to, in threes", (low, high) -> {
            int sum = 0;
            for (int i = low; i <= high; i += 3) sum = sum * 3 + i;
            return sum;
        });
        check("down to", (low, high) -> {
            int sum = 0;
            for (int i = high; i >= low; i--) sum = sum * 3 + i;
            return sum;
        });
        check("up until", (low, high) -> {
            int sum = 0;
            for (int i = low; i != high; i++) sum = sum * 3 + NUMBERS[i];
            return sum;
        });
        check("down until", (low, high) -> {
            int sum = 0;
            for (int i = high; low != i; i--) sum = sum * 3 + NUMBERS[i];
            return sum;
        });
        check("search", (low, high) -> {
            int i = low;
            while (i < high && NUMBERS[i] != NUMBERS[93]) i++;
            return i;
        });
        check("store, then leave", (low, high) -> {
            int[] counts = new int[100];
            for (int i = low; i < high; i++) {
                if (++counts[i] + i > 91) break;
            }
            return java.util.Arrays.hashCode(counts);
        });
        check("two ways round", (low, high) -> {
            int one = 1, other = 2;
            for (int i = low; i < high; i++) {
                if (NUMBERS[i] % 7 == 0) continue;
                int earlier = one;
                one = other;
                other += earlier;
            }
            return one - other;
        });
        check("iterator", (low, high) -> {
            int sum = 0;
            for (int number : LIST) sum += low == 96 && number < high ? LIST.remove(0) : number;
            return sum;
        });
        check("comparisons that trap", (low, high) -> {
            Object boxed = low == 0 ? (Object) high : "";
            boolean isNumber = boxed instanceof Number;
            return isNumber && (long) low * high <= 0 && Math.sqrt(high) >= low ? 1 : (isNumber ? 2 : 3);
        });
    }
}
