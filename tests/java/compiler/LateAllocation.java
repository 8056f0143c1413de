// flags: -Xbatch -XX:CompileThresholdScaling=0.02 -XX:+IgnoreUnrecognizedVMOptions -XX:+DeoptimizeALot
package compiler;

/** An allocation that has been put off until after a pruned branch deoptimises to a state that goes the same way. */
public class LateAllocation {
    static int wrongTurns;

    static int pick(Object any, int index) {
        int[] numbers = {index, 1, 2, 3};
        if (index % 3 != 0) {
            return numbers[1];
        }
        int place = index & 3;
        if (any instanceof String) {
            wrongTurns++;
        }
        return numbers[place];
    }

    public static void main(String[] args) {
        Object[] things = {1, 2L, 3.0};
        long sum = 0;
        for (int index = 0; index < 300_000; index++) {
            sum += pick(things[index / 3 % 3], index);
        }
        System.out.println(sum + " " + wrongTurns);
    }
}
