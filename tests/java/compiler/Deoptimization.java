package compiler;

import static support.Show.show;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.SwitchPoint;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntSupplier;

/** Each thing that compiled code may assume is made untrue while the code is in use. */
public class Deoptimization {
    static final int ROUNDS = 30_000;

    static class Base {
        int value() {
            return 1;
        }
    }

    static class Late extends Base {
        @Override
        int value() {
            return 1000;
        }
    }

    static class Worker {
        boolean isDone() {
            return false;
        }
    }

    static class Finisher extends Worker {
        @Override
        boolean isDone() {
            return true;
        }
    }

    static class Cell {
        int count;
        Cell next;
    }

    static Base current = new Base();
    static volatile Worker worker = new Worker();
    static volatile long spins;
    static Cell escaped;

    static <T> T load(String name, Class<T> type) throws ReflectiveOperationException {
        return type.cast(Class.forName("compiler.Deoptimization$" + name).getDeclaredConstructor().newInstance());
    }

    static long overriddenBeneathItsCaller() throws ReflectiveOperationException {
        long sum = 0;
        for (int i = 0; i < ROUNDS * 4; i++) {
            IntSupplier same = i == ROUNDS * 4 - 3 ? Deoptimization::override : () -> 0;
            sum += same.getAsInt() + current.value();
        }
        return sum;
    }

    static int override() {
        try {
            current = load("Late", Base.class);
            return 0;
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static String overriddenInAnotherThread() throws Exception {
        Thread thread = new Thread(() -> {
            while (!worker.isDone()) {
                spins++;
            }
        });
        thread.start();
        support.Show.await(() -> spins > 2_000_000);
        worker = load("Finisher", Worker.class);
        thread.join();
        return "ended";
    }

    /** Two objects in a cycle, one of them locked twice, that exist only if the rare path is taken. */
    static int virtualObjects(int i, boolean isRare) {
        Cell one = new Cell(), other = new Cell();
        one.next = other;
        other.next = one;
        synchronized (one) {
            synchronized (one) {
                one.count = i;
                other.count = i + 1;
                if (isRare) {
                    escaped = other;
                    one.count += Thread.holdsLock(one) && !Thread.holdsLock(other) ? 10 : 20;
                }
            }
        }
        return one.count + one.next.count;
    }

    /** The box is made only after the monitor is entered, which must not happen again if making it deoptimises. */
    static int boxedUnderLock(Object lock, int i, Integer other) {
        Integer box = i & 255;
        synchronized (lock) {
            return (i & 3) == 0 && box == other ? 1 : 0;
        }
    }

    static int sum(int[] values, int from, int to) {
        int sum = 0;
        try {
            for (int i = from; i < to; i++) {
                sum += values[i]++;
            }
        } catch (RuntimeException e) {
            return -sum - e.getClass().getName().length();
        }
        return sum;
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    static long retargeted() throws Throwable {
        long sum = 0;
        for (int i = 0; i < ROUNDS * 4; i++) {
            if (i % (ROUNDS / 2) == 0) {
                SITE.setTarget(MethodHandles.constant(int.class, i));
            }
            sum += (int) INVOKER.invokeExact();
        }
        return sum;
    }

    static final SwitchPoint POINT = new SwitchPoint();
    static final MethodHandle IS_VALID =
            POINT.guardWithTest(MethodHandles.constant(boolean.class, true), MethodHandles.constant(boolean.class, false));

    static String invalidatedInAnotherThread() throws Throwable {
        new Thread(() -> {
            LockSupport.parkNanos(300_000_000);
            SwitchPoint.invalidateAll(new SwitchPoint[] {POINT});
        }).start();
        while ((boolean) IS_VALID.invokeExact()) {}
        return "ended";
    }

    /** The list never changes, but its element does. */
    static final List<int[]> HOLDER = List.of(new int[] {1});

    static int held() {
        return HOLDER.get(0)[0];
    }

    public static void main(String[] args) {
        show("overridden beneath its caller", Deoptimization::overriddenBeneathItsCaller);
        show("overridden in another thread", Deoptimization::overriddenInAnotherThread);
        show("call site", Deoptimization::retargeted);
        show("switch point", Deoptimization::invalidatedInAnotherThread);
        int[] values = new int[40];
        for (int i = 0; i < ROUNDS; i++) {
            virtualObjects(i, false);
            sum(values, 0, values.length);
            boxedUnderLock(values, i, 0);
            HOLDER.get(0)[i >>> 31] = held() + 1;
        }
        show("array in a constant list", Deoptimization::held);
        show("still locked", () -> Thread.holdsLock(values));
        show("virtual objects", () -> virtualObjects(5, true));
        show("their cycle", () -> escaped.next.next == escaped && escaped.next.count == 15 && !Thread.holdsLock(escaped.next));
        show("past the end", () -> sum(values, 30, 41));
        show("before the start", () -> sum(values, -1, 10));
        show("no trips, no array", () -> sum(null, 3, 3));
        show("no array", () -> sum(null, 0, 3));
        show("written", () -> values[29] + " " + values[39]);
    }
}
