// flags: -XX:+ExplicitGCInvokesConcurrent -XX:CompileThresholdScaling=0.05
package compiler;

import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

/** Code that has inlined a class's method does not keep the class loaded, and may be running when it is unloaded. */
public class UnloadedCallee {
    public static class Callee implements IntUnaryOperator {
        @Override
        public int applyAsInt(int n) {
            return n * 3;
        }
    }

    static volatile boolean isDone;

    static int apply(IntUnaryOperator operator, int times) {
        int sum = 0;
        for (int i = 0; i < times; i++) {
            sum += operator.applyAsInt(i);
        }
        return sum;
    }

    static WeakReference<Class<?>> useOnce(byte[] bytes) throws ReflectiveOperationException {
        Class<?> hidden = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        IntUnaryOperator callee = (IntUnaryOperator) hidden.getConstructor().newInstance();
        for (int i = 0; i < 1000; i++) {
            if (apply(callee, 10) + apply(Integer::signum, 10) != 144) {
                throw new AssertionError();
            }
        }
        return new WeakReference<>(hidden);
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = UnloadedCallee.class.getResourceAsStream("UnloadedCallee$Callee.class").readAllBytes();
        Thread runner = new Thread(() -> {
            while (!isDone) {
                apply(Integer::bitCount, 2000);
                // A frame of the code keeps the class loaded, so a collection must sometimes find none.
                LockSupport.parkNanos(100_000);
            }
        });
        runner.start();
        for (int round = 0; round < 5; round++) {
            WeakReference<Class<?>> callee = useOnce(bytes);
            support.Show.await(() -> {
                System.gc();
                return callee.get() == null;
            });
        }
        isDone = true;
        runner.join();
        System.out.println("unloaded");
    }
}
