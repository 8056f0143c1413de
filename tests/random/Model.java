import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.util.Arrays;

/** What the generated programs work on. Each of them extends it. */
public abstract class Model {
    interface Measured {
        int measure(int n);
    }

    static class Node implements Cloneable {
        int i;
        long l;
        double d;
        float f;
        byte b;
        char c;
        short s;
        boolean z;
        volatile int v;
        Node next;
        Object load;

        Node(int i, Node next) {
            this.i = i;
            this.next = next;
        }

        int weigh(int n) {
            return i + n;
        }

        final synchronized int relock(int n) {
            return s += weigh(n);
        }

        final Node copy() {
            try {
                return (Node) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static class Heavy extends Node implements Measured {
        Heavy(int i, Node next) {
            super(i, next);
        }

        @Override
        int weigh(int n) {
            return i * 3 - n;
        }

        @Override
        public synchronized int measure(int n) {
            return ++i ^ n;
        }
    }

    static final class Brittle extends Heavy {
        Brittle(int i, Node next) {
            super(i, next);
        }

        @Override
        int weigh(int n) {
            return 1000 / (n & 63);
        }
    }

    static final class Light extends Node implements Measured {
        Light(int i, Node next) {
            super(i, next);
        }

        @Override
        public int measure(int n) {
            return n >>> 1;
        }
    }

    record Pair(int first, long second) {}

    static final int ROUNDS = 120;
    static final int[] TABLE = {3, -1, 0, 64, 7, Integer.MIN_VALUE, 2, 1};
    static final String[] TEXTS = {"Aa", "BB", "\u03b1\u03b2", "a text that is longer than a vector register"};
    static final Measured[] MEASURES = {n -> n + 1, n -> -n, Integer::signum, new Light(0, null)};
    static final RuntimeException FAILURE = new RuntimeException("made once");
    static final VarHandle COUNT, LINK;
    static final MethodHandle WEIGH;

    static {
        try {
            COUNT = MethodHandles.lookup().findVarHandle(Node.class, "i", int.class);
            LINK = MethodHandles.lookup().findVarHandle(Node.class, "next", Node.class);
            WEIGH = MethodHandles.lookup().findVirtual(Node.class, "weigh", MethodType.methodType(int.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static int round, count;
    static long trace;
    static Node shared;

    final int[] ints = new int[67], moreInts = new int[64];
    final long[] longs = new long[64];
    final double[] doubles = new double[70];
    final float[] floats = new float[64];
    final byte[] bytes = new byte[131];
    final char[] chars = new char[64];
    final short[] shorts = new short[64];
    final boolean[] booleans = new boolean[64];
    final Node[] nodes = new Node[64];
    final Node[] heavies = new Heavy[64];
    final int[][] grid = {ints, moreInts, new int[64], ints};
    Object[] things = new Object[8];
    int total, lastLongLoop = -1;
    boolean flag;

    static void note(long value) {
        trace = trace * 1_000_003 + value;
    }

    static void note(Node node) {
        for (int depth = 0; node != null && depth < 3; node = node.next, depth++) {
            note(node.i + node.l + node.b + node.c + node.s + node.v + (node.z ? 1 : 0));
            note(Double.doubleToLongBits(node.d) + Float.floatToIntBits(node.f));
        }
    }

    static void note(Object thing) {
        if (thing instanceof Node node) {
            note(node);
        } else if (thing instanceof Number || thing instanceof String) {
            note(thing.hashCode());
        } else if (thing instanceof Throwable failure) {
            note(failure.getClass().getName().hashCode() + failure.getStackTrace()[0].getLineNumber());
        } else {
            note(thing instanceof int[] numbers ? Arrays.hashCode(numbers) : thing == null ? 0 : 1);
        }
    }

    static int weigh(Node node, int n) {
        try {
            return (int) WEIGH.invokeExact(node, n);
        } catch (Throwable failure) {
            return -1;
        }
    }

    static int sum(int depth, Node node) {
        return depth == 0 ? node.i : node.weigh(depth) + sum(depth - 1, new Node(depth, node));
    }

    /** Many for the first loop that asks in this round, and otherwise one. */
    final int trips(int longRound) {
        return round == longRound && lastLongLoop != round && (lastLongLoop = round) >= 0 ? 800 : 1;
    }

    abstract void step(int i, long l, double d, Node node);

    private void run() {
        trace = count = 0;
        shared = new Node(1, null);
        for (int i = 0; i < nodes.length; i++) {
            nodes[i] = i % 16 < 13 ? new Node(i, shared) : i % 2 == 0 ? new Heavy(i, shared) : new Light(i, shared);
            ints[i] = i * 0x9e3779b9;
            longs[i] = i * 0x9e3779b97f4a7c15L;
            doubles[i] = floats[i] = i / 3f - 7;
            bytes[i] = (byte) (shorts[i] = (short) (chars[i] = (char) (i * 7919)));
        }
        for (round = 0; round < ROUNDS; round++) {
            try {
                step(round * 37 - 900, round * 0x1234567891L, round / 7.0 - 9, nodes[round / 3 % nodes.length]);
            } catch (RuntimeException e) {
                note(e.getClass().getName().hashCode());
            }
        }
        note(Arrays.deepHashCode(new Object[] {ints, moreInts, longs, doubles, floats, bytes, chars, shorts, booleans}));
        Arrays.stream(nodes).forEach(Model::note);
        Arrays.stream(things).forEach(Model::note);
        note(shared);
        note(count + total + (flag ? 1 : 0));
    }

    /** Runs the programs from a first seed, and prints a checksum of each. */
    public static void main(String[] args) throws ReflectiveOperationException {
        for (int seed = Integer.parseInt(args[0]), end = seed + Integer.parseInt(args[1]); seed < end; seed++) {
            ((Model) Class.forName("Program" + seed).getDeclaredConstructor().newInstance()).run();
            System.out.println(seed + " " + Long.toHexString(trace));
        }
    }
}
