// flags: -Xbatch -XX:CompileThresholdScaling=0.05 -Xmn2m -XX:+UnlockDiagnosticVMOptions -XX:+VerifyBeforeGC
package compiler;

import java.util.Arrays;

/** An element is not read ahead of a loop if only a test of the new array's length, in the loop, shows that it exists. */
public class HoistedElement {
    static Object sink;
    static int found;

    static void visit(int length, int trips, String text) {
        Object[] things = new Object[length];
        // Whatever lies beyond the end of the first array is no reference.
        long[] noise = new long[8];
        Arrays.fill(noise, 0x7123_4567_7654_3210L);
        things[0] = text;
        sink = noise;
        for (int trip = 0; trip < trips; trip++) {
            sink = new byte[200];
            if (length > 12 && things[12] == text) {
                found++;
            }
        }
    }

    public static void main(String[] args) {
        for (int round = 0; round < 3000; round++) {
            visit(round % 2 == 0 ? 20 : 1, 40, round % 3 == 0 ? null : "text");
        }
        System.out.println(found);
    }
}
