import java.io.FileOutputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntUnaryOperator;
import java.util.zip.Deflater;

/** Exceptions, reflection, method handles, objects, classes, management and I/O. */
final class Services {
    public record Point(int x, long y, String name) {
        public int plus(int more) {
            return x + more;
        }
    }

    static final class Plain implements Cloneable {
        int value = 1;

        Object copy() throws CloneNotSupportedException {
            return clone();
        }
    }

    private static final MethodHandle ABS = find("abs");
    private static final MethodHandle MUTABLE = new MutableCallSite(ABS).dynamicInvoker();
    static MethodHandle variable = ABS;
    static Object kept;
    static long sink;

    private static MethodHandle find(String name) {
        try {
            return MethodHandles.lookup().findStatic(Math.class, name, MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Keeps an object from being optimised away. */
    static int keep(Object object) {
        kept = object;
        return 1;
    }

    static long at(int depth, Operation.Step step) throws Throwable {
        return depth == 0 ? step.run(0) : at(depth - 1, step) + 1;
    }

    static void register() throws Exception {
        exceptions();
        reflection();
        handles();
        objects();
        classes();
        management();
        io();
    }

    private static void exceptions() {
        for (int depth : new int[] {2, 200}) {
            Operation.each("throw through " + depth + " frames", i -> {
                try {
                    return at(depth, _i -> { throw new IllegalStateException(); });
                } catch (IllegalStateException e) {
                    return keep(e);
                }
            });
            Operation.each("stack trace of " + depth + " frames", i -> at(depth, _i -> new Error().getStackTrace().length));
            Operation.each("walk " + depth + " frames", i -> at(depth, _i -> StackWalker.getInstance().walk(it -> it.count())));
        }
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        Operation.add("find the caller under 200 frames", times -> at(200, _i -> {
            for (int i = 0; i < times; i++) {
                keep(walker.getCallerClass());
            }
            return times;
        }));
        int[][] rows = {null};
        Operation.each("catch a null pointer", i -> {
            try {
                return rows[0].length;
            } catch (NullPointerException e) {
                return keep(e);
            }
        });
    }

    private static void reflection() throws Exception {
        Point point = new Point(1, 2, "three");
        var method = Point.class.getMethod("plus", int.class);
        var field = Plain.class.getDeclaredField("value");
        var constructor = Plain.class.getDeclaredConstructor();
        var proxy = (IntUnaryOperator) Proxy.newProxyInstance(
                null, new Class<?>[] {IntUnaryOperator.class}, (_proxy, _method, arguments) -> arguments[0]);
        Plain plain = new Plain();
        Class<?>[] types = {Comparable.class, Number.class, Point.class, Object[].class};
        Object numbers = new int[4];
        Operation.each("Method.invoke", i -> (int) method.invoke(point, i & 63));
        Operation.each("Field.getInt", i -> field.getInt(plain));
        Operation.each("Constructor.newInstance", i -> keep(constructor.newInstance()));
        Operation.each("call a proxy", i -> proxy.applyAsInt(i & 63));
        Operation.each("Class.forName", i -> keep(Class.forName("Services$Plain")));
        Operation.each("Class.isInstance", i -> types[i & 3].isInstance(point) ? 1 : 0);
        Operation.each("Class.isAssignableFrom", i -> types[i & 3].isAssignableFrom(types[i >> 2 & 3]) ? 1 : 0);
        Operation.each("Class.getModifiers", i -> types[i & 3].getModifiers());
        Operation.each("Class.getSuperclass", i -> keep(types[i & 3].getSuperclass()));
        Operation.each("Array.get", i -> (int) Array.get(numbers, i & 3));
        Operation.each("Array.newInstance", i -> keep(Array.newInstance(types[i & 3], 4)));
    }

    private static void handles() {
        Point[] points = {new Point(1, 2, "three"), new Point(1, 2, "three"), new Point(4, 5, "six"), new Point(1, 2, "")};
        Operation.each("constant method handle", i -> (int) ABS.invokeExact(i));
        Operation.each("variable method handle", i -> (int) variable.invokeExact(i));
        Operation.each("mutable call site", i -> (int) MUTABLE.invokeExact(i));
        Operation.each("look up a method handle", i -> keep(find("abs")));
        Operation.each("record hashCode", i -> points[i & 3].hashCode());
        Operation.each("record equals", i -> points[i & 3].equals(points[i >> 2 & 3]) ? 1 : 0);
        Operation.each("record toString", i -> keep(points[i & 3].toString()));
        Operation.each("concatenate", i -> keep("item " + i + " of " + points[i & 3].name()));
    }

    private static void objects() {
        Plain plain = new Plain();
        Operation.each("first identity hash", i -> System.identityHashCode(kept = new Object()));
        Operation.each("clone an object", i -> keep(plain.copy()));
        Operation.each("intern", i -> keep(Integer.toString(i & 0xffff).intern()));
        Operation.each("new int[4][4]", i -> keep(new int[4][4]));
        Operation.each("weak reference", i -> keep(new WeakReference<>(plain).get()));
        Operation.each("direct buffer", i -> keep(ByteBuffer.allocateDirect(64)));
        for (int length : new int[] {8, 100_000}) {
            int[] numbers = new int[length + 1], otherNumbers = numbers.clone();
            Object[] objects = new String[length + 1], otherObjects = objects.clone();
            Operation.each("clone " + length + " references", i -> keep(objects.clone()));
            Operation.each("copy " + length + " ints", i -> {
                System.arraycopy(numbers, i & 1, otherNumbers, 0, length);
                return otherNumbers[0];
            });
            Operation.each("copy " + length + " references", i -> {
                System.arraycopy(objects, i & 1, otherObjects, 0, length);
                return otherObjects.length;
            });
        }
    }

    private static void classes() throws Exception {
        byte[] bytes;
        try (InputStream in = Services.class.getResourceAsStream("Services$Plain.class")) {
            bytes = in.readAllBytes();
        }
        Operation.each("define a class in a new loader", i -> new ClassLoader() {
            final Class<?> defined = defineClass(null, bytes, 0, bytes.length);
        }.defined.getDeclaredFields().length);
        Operation.each("define a hidden class", i -> keep(MethodHandles.lookup().defineHiddenClass(bytes, true)));
    }

    private static void management() {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        var memory = ManagementFactory.getMemoryMXBean();
        var collector = ManagementFactory.getGarbageCollectorMXBeans().get(0);
        Operation.each("Runtime.freeMemory", i -> Runtime.getRuntime().freeMemory());
        Operation.each("heap usage", i -> memory.getHeapMemoryUsage().getUsed());
        Operation.each("collection count", i -> collector.getCollectionCount());
        Operation.each("thread's CPU time", i -> threads.getCurrentThreadCpuTime());
        Operation.each("thread's allocated bytes", i -> threads.getCurrentThreadAllocatedBytes());
        Operation.each("dump all threads", i -> threads.dumpAllThreads(true, false).length);
        Operation.each("find deadlocks", i -> keep(threads.findDeadlockedThreads()));
        Operation.each("System.nanoTime", i -> System.nanoTime());
    }

    private static void io() throws Exception {
        FileOutputStream nowhere = new FileOutputStream("/dev/null");
        ByteBuffer buffer = ByteBuffer.allocateDirect(64);
        Deflater deflater = new Deflater();
        byte[] text = "to be or not to be ".repeat(10).getBytes(), packed = new byte[256];
        Operation.each("write a byte", i -> {
            nowhere.write(i);
            return 1;
        });
        Operation.each("write to a channel", i -> nowhere.getChannel().write(buffer.clear()));
        Operation.each("Files.exists", i -> Files.exists(Path.of("/dev/null")) ? 1 : 0);
        Operation.each("deflate 190 bytes", i -> {
            deflater.reset();
            deflater.setInput(text);
            deflater.finish();
            return deflater.deflate(packed);
        });
    }
}
