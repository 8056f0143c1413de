// flags: -Xbatch -XX:+MoveStacksALot -XX:-UseOnStackReplacement -XX:CompileThresholdScaling=0.05
package compiler;

/**
 * A stack of interpreted and compiled frames goes on after it is moved.
 *
 * <p>It is moved whenever an interpreted loop has gone round often enough, and its old place is overwritten. Each
 * {@code visit} runs too seldom to be compiled, and is reached through several frames that are.
 */
public class MovedStack {
    interface Level {
        long visit(int depth, int[] marks);
    }

    static long descend(Level level, int depth, int frames, int[] marks, double weight, long a, long b, String label) {
        int[] own = {depth, frames};
        try {
            long below = frames == 0 ? level.visit(depth, marks) : descend(level, depth, frames - 1, own, weight / 2, b, a + 1, label);
            return below * 31 + own[0] + own[1] + marks[0] + (long) (weight * 64) + a - b + label.length();
        } catch (IllegalStateException e) {
            return e.getMessage().length() + own[1] + a;
        }
    }

    static long spin(int[] marks) {
        long sum = 0;
        for (int i = 0; i < 600; i++) {
            sum += marks[i & 1] ^ i;
        }
        return sum;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 2000; i++) {
            descend((depth, marks) -> depth, i, 3, new int[] {i}, i, 1, 2, "warm");
        }
        Level innermost = (depth, marks) -> {
            long sum = 0;
            for (int i = 0; i < 2000; i++) {
                sum += marks[i & 1] * i;
            }
            System.gc();
            throw new IllegalStateException("sum " + sum);
        };
        Level inner = (depth, marks) -> {
            long before = spin(marks);
            return before + descend(innermost, depth + 1, 4, marks, 3.5, before, 7, "inner") + spin(marks);
        };
        Level outer = (depth, marks) -> {
            long sum = 0;
            for (int i = 0; i < 1000; i++) {
                sum += i == 500 ? descend(inner, depth + 1, 5, marks, 9.25, sum, 3, "outer") : marks[1];
            }
            return sum;
        };
        System.out.println(descend(outer, 0, 6, new int[] {11}, 100, 5, 6, "main"));
    }
}
