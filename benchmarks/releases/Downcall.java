import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;

/** The time of a call of C's `abs`. Needs JDK 25. */
public class Downcall {
    static final MethodHandle ABS = Linker.nativeLinker().downcallHandle(
            Linker.nativeLinker().defaultLookup().findOrThrow("abs"),
            FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT));

    static long calls(int count) throws Throwable {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += (int) ABS.invokeExact(-i);
        return sum;
    }

    public static void main(String[] args) throws Throwable {
        final int count = 200_000;
        long best = Long.MAX_VALUE, sum = 0;
        for (int round = 0; round < 50; round++) {
            long start = System.nanoTime();
            sum += calls(count);
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.printf("%.1f ns a call (checksum %d)%n", (double) best / count, sum);
    }
}
