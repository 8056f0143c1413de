// since: 25
// flags: --enable-native-access=ALL-UNNAMED
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.util.concurrent.*;

/** Collections begin at every point of short downcalls, and do not wait for one that blocks. */
public class BusyDowncalls {
    static final MethodHandle ABS = function("abs", FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    static final MethodHandle LDEXP = function("ldexp", FunctionDescriptor.of(JAVA_DOUBLE, JAVA_DOUBLE, JAVA_INT));
    static final MethodHandle FMAF = function("fmaf", FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT));
    static final MethodHandle SLEEP = function("sleep", FunctionDescriptor.of(JAVA_INT, JAVA_INT));

    static volatile boolean isOver;

    static MethodHandle function(String name, FunctionDescriptor type) {
        return Linker.nativeLinker().downcallHandle(Linker.nativeLinker().defaultLookup().findOrThrow(name), type);
    }

    static boolean call(CountDownLatch started) {
        try {
            for (int i = 0; !isOver; i = i + 1 & 0xffff, started.countDown()) {
                int[] moved = {(int) ABS.invokeExact(-i)};
                double scaled = (double) LDEXP.invokeExact((double) i, 3);
                if (moved[0] != i || scaled != 8.0 * i || (float) FMAF.invokeExact(2f, (float) i, 1f) != 2 * i + 1) return false;
            }
            return true;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.ofPlatform().daemon().start(() -> {
            try {
                SLEEP.invoke(100_000);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        });
        var started = new CountDownLatch(20_000);
        try (var threads = Executors.newCachedThreadPool()) {
            Future<Boolean> one = threads.submit(() -> call(started)), other = threads.submit(() -> call(started));
            started.await();
            for (int i = 0; i < 50; i++) {
                System.gc();
                Thread.sleep(1);
            }
            isOver = true;
            System.out.println(one.get() + " " + other.get());
        }
    }
}
