import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Writes the class files of random programs that extend {@link Model}: {@code Generate FOLDER FIRST-SEED COUNT}.
 * {@code Generate SEED} prints the source of one.
 *
 * <p>A grammar is a list of templates. In one, {@code $I} stands for an expression of the type with that letter,
 * {@code #I} for a variable of it, {@code $X} for an index that is mostly in range, and {@code $S} for statements.
 * {@code $P} is a round so late that the code is optimised by then, so what happens only there has to deoptimise it.
 */
public final class Generate {
    private static final String[] INT = {
        "($I + $I)", "($I - $I)", "($I * $I)", "($I & $I)", "($I | $I)", "($I ^ $I)", "($I << $I)", "($I >> $I)",
        "($I >>> $I)", "($I / ($I | 1))", "($I % ($I | 1))", "($I / $K)", "($I % $K)", "(#I / #I)", "(-$I)", "(~$I)",
        "(int) $L", "(int) $D", "(int) $F", "(byte) $I", "(char) $I", "(short) $I", "($Z ? $I : $I)", "($Z ? 1 : 0)",
        "ints[$X]", "moreInts[$X]", "bytes[$X]", "chars[$X]", "shorts[$X]", "#N.i", "#N.b", "#N.c", "#N.s", "#N.v",
        "$N.i", "$N.weigh($I)", "Math.min($I, $I)", "Math.max($I, $I)", "Math.abs($I)", "Integer.bitCount($I)",
        "Long.numberOfLeadingZeros($L)", "Integer.numberOfTrailingZeros($I)", "Integer.reverseBytes($I)",
        "Integer.rotateLeft($I, $I)", "Long.compare($L, $L)", "Double.compare($D, $D)", "Float.floatToIntBits($F)",
        "new Pair($I, $L).first()", "new int[] {$I, $I, $I}[$I & 1]", "new int[$I & 7].length", "#A[1]", "#A[$I & 3]",
        "((Object) #N instanceof Measured ? ((Measured) #N).measure($I) : $I)", "(int) COUNT.getAndAdd(#N, $I)",
        "Integer.valueOf($I).intValue()", "(\"\" + $I).length()", "Long.toString($L).indexOf('7')", "round", "$C",
        "Integer.toString($I).compareTo(\"5\")", "((Measured) n -> n * 3 + round).measure($I)", "(#I & (#I - 1))",
        "#A[$X]", "#A.length", "#A[#I & (#A.length - 1)]", "#A[#I % #A.length]", "#A[#A.length - 1]", "count", "total",
        "grid[$I & 3][$I & 7]", "#A.clone()[1]", "shape.area($I)", "shape.area($I)", "(round == $P ? Lazy.value : $I)",
        "(#O instanceof Integer ? (Integer) #O : $I)", "(#O instanceof int[] ? ((int[]) #O).length : $I)",
        "(#O instanceof Node ? ((Node) #O).weigh($I) : $I)", "(#N.next != null ? #N.next.i : #N.s)", "#N.i++", "(#I = $I)",
        "weigh(#N, $I)", "sum($I & 3, $N)", "Math.floorMod($I, $K)", "TABLE[$I & 7]", "TEXTS[$I & 3].charAt($I & 1)",
        "TEXTS[$I & 3].indexOf($I & 127)", "(int) ($L >>> 32)", "(#I >>> $K)", "(#I << $K)", "(#I & $K)", "(#I + $K)",
        "MEASURES[$I & 3].measure($I)", "$N.relock($I)",
    };
    private static final String[] LONG = {
        "($L + $L)", "($L - $L)", "($L * $L)", "($L & $L)", "($L | $L)", "($L ^ $L)", "($L << $I)", "($L >> $I)",
        "($L >>> $I)", "($L / ($L | 1))", "($L % ($L | 1))", "($L / $K)", "($L % $K)", "($L % 1000000007000L)", "(-$L)",
        "(long) $I", "(long) $D", "(long) $F", "($I & 0xffffffffL)", "($Z ? $L : $L)", "longs[$X]", "#N.l",
        "Math.multiplyHigh($L, $L)", "Math.max($L, $L)", "Long.rotateRight($L, $K)", "Long.reverseBytes($L)",
        "Double.doubleToLongBits($D)", "new Pair($I, $L).second()", "Long.valueOf($L).longValue()",
        "((long) $I * $I)", "((long) $I + $K)", "Math.abs($L)", "Math.min($L, $L)", "(#L << 7 | #L >>> 57)",
    };
    private static final String[] DOUBLE = {
        "($D + $D)", "($D - $D)", "($D * $D)", "($D / $D)", "($D % 7.5)", "(-$D)", "(double) $I", "(double) $L",
        "(double) $F", "($Z ? $D : $D)", "doubles[$X]", "#N.d", "Math.sqrt($D)", "Math.abs($D)", "Math.floor($D)",
        "Math.ceil($D)", "Math.rint($D)", "Math.min($D, $D)", "($D / 4)",
        "Math.max($D, $D)", "Math.fma((short) $I, 0.375, #I)", "($D + 0.0)", "($D * 1.0)", "(0.0 - $D)", "(double) Math.round($D)",
    };
    private static final String[] FLOAT = {
        "($F + $F)", "($F - $F)", "($F * $F)", "($F / $F)", "(-$F)", "(float) $I", "(float) $L", "(float) $D",
        "floats[$X]", "#N.f", "Math.abs($F)", "($F % 3f)",
    };
    private static final String[] BOOLEAN = {
        "($I $R $I)", "($I $R $I)", "(#I $R #I)", "($L $R $L)", "($D $R $D)", "!($D $R $D)", "($F $R $F)", "($Z && $Z)",
        "($Z || $Z)", "(#N == #N)", "(#N.next == null)", "(#N instanceof Heavy)", "(#N instanceof Measured)", "#N.z",
        "(#N.getClass() == Node.class)", "booleans[$X]", "(round == $P)", "(round > $P)", "(round % 97 != 96)",
        "(($I & 3) == 0)", "(Integer.valueOf(#I & 255) == Integer.valueOf(round & 255))",
        "LINK.compareAndSet(#N, #N, #N)", "(Integer.compareUnsigned($I, $I) < 0)",
        "(#O == #N)", "(#O == #O)", "(#O == null)", "(#A == #A)", "(#O instanceof Object[])", "(#O instanceof Comparable)",
        "Thread.holdsLock(#N)", "(#I $R $K)", "(#I + $K $R #I)", "((long) #I $R #L)", "!($F $R $F)", "(#D != #D)", "flag",
        "(#I >= 0 && #I < #A.length)", "TEXTS[$I & 3].equals(TEXTS[$I & 3])", "(#L $R 0)",
    };
    private static final String[] NODE = {
        "new Node($I, #N)", "new Node($I, #N)", "new Node($I, new Node($I, null))", "new Heavy($I, #N)", "shared",
        "new Light($I, #N)", "nodes[$X]", "($Z ? $N : $N)", "(#N.next == null ? #N : shared)",
        "(round > $P ? new Brittle($I, #N) : #N)", "(round == $P ? null : #N)", "(round == $P ? (Heavy) #N : #N)",
        "(#O instanceof Node ? (Node) #O : #N)", "(#N.next != null ? #N.next : #N)", "new Node[] {#N, $N}[$I & 1]",
        "($Z ? new Node($I, null) : new Node($I, #N))", "#N.copy()", "(round == $P ? (Node) #O : #N)",
    };
    private static final String[] OBJECT = {
        "$N", "$N", "#A", "nodes", "null", "(Integer) (int) $I", "(Long) (long) $L", "(Double) $D", "TEXTS[$I & 3]", "new Pair($I, $L)",
        "($Z ? (Object) $O : $O)", "things[$I & 7]", "#N.load", "new Object[] {#O, #N}",
    };
    private static final String[] SIMPLE = {
        "#I = $I;", "#I += $I;", "#I++;", "#L = $L;", "#L ^= $L;", "#D = $D;", "#F = $F;", "#N = $N;", "#N = $N;",
        "#N.i += $I;", "#N.l = $L;", "#N.d = $D;", "#N.f = $F;", "#N.b = (byte) $I;", "#N.c = (char) $I;", "#N.z = $Z;",
        "#N.s += $I;", "#N.v = $I;", "#N.next = $N;", "ints[$X] = $I;", "moreInts[$X] ^= $I;", "longs[$X] += $L;",
        "doubles[$X] = $D;", "floats[$X] = $F;", "bytes[$X] = (byte) $I;", "chars[$X]++;", "booleans[$X] = $Z;",
        "{ Long box = $L; Integer small = #I & 127; if ($Z) note(box.hashCode() + (small == (Object) (small + 0) ? 1 : 0)); }",
        "note($I);", "note($L);", "#A[2] += $I;", "#A = new int[] {$I, $I, 0, 1};", "if ($Z) shared = new Node($I, #N);",
        "if (round == $P) note(#N);", "if (round == $P) heavies[$X] = #N;", "if (round > $P) nodes[$X] = new Light($I, #N);",
        "if (round % 61 == 60 && $Z) throw new IllegalStateException();", "if ($Z && $Z) return $I;",
        "System.arraycopy(ints, $I & 31, moreInts, $I & 15, $I & 31);", "System.arraycopy(nodes, $I & 7, nodes, 9, 3);",
        "System.arraycopy(bytes, $I & 63, bytes, $I & 63, round == $P ? 99 : $I & 63);",
        "#O = $O;", "#O = $O;", "#N.load = $O;", "things[$I & 7] = $O;", "if (round == $P) note(#O);", "#A[$X] = $I;",
        "#A = $Z ? ints : moreInts;", "#A = #A;", "#A = grid[$I & 3];", "grid[$I & 3][$I & 7] += $I;", "count += $I;",
        "total ^= $I;", "flag = $Z;", "#N.next = #N;", "if (round == $P) shape = Late.make();", "shorts[$X] = (short) $I;",
        "{ Node fresh = new Node($I, #N); fresh.load = $O; synchronized (fresh) { #I += fresh.weigh($I); "
                + "if (round == $P) note(fresh.relock(Thread.holdsLock(fresh) ? 1 : 0)); } }",
        "{ int before = #N.i; #N.i = $I; #I += #N.i - before; }", "{ int before = #A[1]; #A[$I & 3] = $I; #I += #A[1] - before; }",
        "{ Node swap = n0; n0 = n1; n1 = swap; }", "{ int swap = i0; i0 = i1; i1 = i2; i2 = swap; }",
        "Arrays.fill(#A, 1, 4, $I);", "System.arraycopy(#A, $I & 1, #A, $I & 1, 3);", "#A = Arrays.copyOf(#A, 4 + ($I & 63));",
        "System.arraycopy(things, $I & 3, round == $P ? nodes : things, 2, 4);", "things = things.clone();",
        "note(new StringBuilder().append((char) $I).append(TEXTS[$I & 3]).toString().hashCode());",
        "if (round > $P && $Z) throw FAILURE;", "if (round == $P) note(new int[#I % 5][2].length);",
    };
    private static final String[] COMPOUND = {
        "if ($Z) { $S }", "if ($Z) { $S } else { $S }", "try { $S } catch (ArithmeticException @) { $S }",
        "try { $S } catch (RuntimeException @) { #I++; }", "try { $S } finally { note(#I); }", "synchronized (#N) { $S }",
        "switch ($I & 7) { case 0: $S case 1: $S break; case 2: case 5: $S break; case 3: #I++; case 4: #L--; break; "
                + "case 6: #I ^= 5; break; default: $S }",
        "switch (0 + $I) { case -900: $S break; case 1: case 2: #I--; break; case 100000: $S }",
        "switch ($I % 13) { case -2: #I++; break; case -1: #L++; case 0: #I *= 3; break; case 1: $S break; case 2: #D++; break; "
                + "case 3: #N = $N; break; case 4: #I--; case 5: #O = $O; break; case 7: $S break; case 9: #F--; }",
        "switch (TEXTS[$I & 3]) { case \"Aa\": $S break; case \"BB\": #I++; default: $S }",
        "try { $S } catch (RuntimeException @) { if (round % 16 == 0) note(@); }",
        "if (round > $P) { $S }", "if (#I >= 0 && #I < #A.length) { $S }",
    };
    /** {@code @} is the loop's variable. */
    private static final String[] LOOP = {
        "for (int @ = 0; @ < $T; @++) { $S }", "for (int @ = $T; @ >= 0; @--) { $S }",
        "for (int @ = #I & 3; @ <= $T; @ += 2) { $S }", "for (int @ = $T; @ > 0; @ -= 3) { $S }",
        "{ int @ = 0; do { $S } while (++@ < $T); }", "for (int @ = Integer.MAX_VALUE - 3; @ > 0; @++) { $S }",
        "for (int @ = Integer.MIN_VALUE + 4; @ < 0; @ -= 2) { $S }", "for (int @ = 0, @n = $T; @ != @n; @++) { $S }",
        "for (long @w = 0; @w < $T; @w++) { int @ = (int) @w; $S }", "for (int @ = 1; @ < 40; @ <<= 1) { $S }",
        "for (int @ : new int[] {#I, 1, #I}) { $S }",
    };
    /** Loops that the compiler may run several elements at a time. {@code $E} is an end that is mostly in range. */
    private static final String[] ARRAY_LOOP = {
        "ints[@] = ints[@] * #I + (moreInts[@] >> 3);", "#I += ints[@] * moreInts[@];", "#L += longs[@] ^ #L;",
        "ints[@ + 1] += ints[@];", "ints[@] = ints[@ + 2] - 1;", "doubles[@] += #D * doubles[@ + 1];", "#D += doubles[@];",
        "floats[@] = floats[@] / 3f - #F;", "bytes[@] = (byte) #I;", "bytes[@] ^= bytes[@ + 64];", "longs[@] = longs[@] << 3 | 1;",
        "moreInts[@] = #A[0] + @;", "chars[@] = (char) (bytes[@] & 0xff);", "#I ^= moreInts[@] >>> 5; moreInts[@] = ints[@];",
        "#I = #I * 31 + bytes[2 * @ + 1];", "shorts[@] += shorts[63 - @];", "booleans[@] = false;", "#I |= bytes[@];",
        "(round > $P ? ints : moreInts)[@] = ints[@ + 1] & #I;", "#L += ints[@];", "#I = Math.max(#I, ints[@]);",
        "#I += ints[@] > 0 ? 1 : 0;", "longs[@] -= #L; doubles[@] = -doubles[@];",
        "#A[@] = #A[@] + #I;", "#A[@ + $J] = ints[@ + $J] ^ #I;", "#I += #A[@ + $J];", "ints[@] = #A[@ - $J] * 3;",
        "#N.i += #N.i + ints[@];", "if ($Z) #I += ints[@ + $J];", "#I += bytes[@ * 2 + $J];", "#I += ints[$J - @ + 60];",
        "#I = Math.min(#I, chars[@] * shorts[@]);", "chars[@] = (char) (chars[@] >>> 3);", "bytes[@] = (byte) (bytes[@] * #I >> 1);",
        "shorts[@] = (short) Math.max(shorts[@], #I);", "#L += (long) ints[@] * #I;", "#L = Math.max(#L, longs[@]);",
        "ints[@] = $I;", "#I += $I;", "#I += #A[1] / #I;", "#I += nodes[@].weigh(@);", "if (ints[@] $R #I) break;", "#I = ints[@]++;",
        "ints[@] = #I; #I = moreInts[@];", "floats[@] *= floats[@];", "#I += grid[#I & 3][@ & 7];", "longs[@] = ints[@];",
    };
    /** {@code $J} is a small offset, which may become a huge one. */
    private static final String[] ARRAY_RANGE = {
        "int @ = 0; @ < $E; @++", "int @ = 0; @ < $E; @++", "int @ = $J % 9; @ < $E; @++", "int @ = 1; @ <= $E; @++",
        "int @ = $E; @ >= $J % 9; @--", "int @ = $J % 9; @ < $E; @ += 4", "int @ = 2; @ < $E; @ += 3", "int @ = $E; @ > 1; @ -= 2",
    };
    private static final String[] CONSTANTS = {
        "1", "2", "3", "7", "8", "10", "31", "32", "63", "255", "641", "65536", "(-1)", "(-2)", "(-16)", "(-1000)",
        "Integer.MAX_VALUE", "Integer.MIN_VALUE", "0x40000000",
    };
    /** Each program has a hierarchy of its own for a late class to change, and a class to initialise late. */
    private static final String OWN_CLASSES = """
            static class Shape { int area(int n) { return n * $K + count; } }
            static class Late extends Shape { int area(int n) { return count += n; } static Shape make() { return new Late(); } }
            static class Lazy { static int value = ++count + shared.i++; }
            Shape shape = new Shape();
            """;
    private static final Pattern HOLE = Pattern.compile("[$#][A-Z]");
    private static final int METHODS = 3, MOST_CALLS = 2, PROGRAMS_PER_COMPILATION = 100;

    private final Random random;
    private final List<String> counters = new ArrayList<>();
    private int method, depth, nesting, names, calls;

    private Generate(long seed) {
        random = new Random(seed * 0x9e3779b97f4a7c15L);
    }

    private String any(String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    private String fill(String template) {
        return HOLE.matcher(template).replaceAll(hole -> {
            char letter = hole.group().charAt(1);
            return Matcher.quoteReplacement(hole.group().charAt(0) == '#' ? variable(letter) : part(letter));
        });
    }

    private String variable(char type) {
        return Character.toLowerCase(type) + "" + random.nextInt(type == 'I' ? 5 : type == 'N' ? 3 : 2);
    }

    private String counter() {
        return counters.isEmpty() ? variable('I') : counters.get(random.nextInt(counters.size()));
    }

    private String expression(String[] grammar, Supplier<String> leaf) {
        if (depth > 2 || random.nextInt(4) == 0) {
            return leaf.get();
        }
        depth++;
        String text = fill(any(grammar));
        depth--;
        return "(" + text + ")";
    }

    private String part(char letter) {
        return switch (letter) {
            case 'I' -> expression(INT, () -> any(variable('I'), variable('I'), counter(), any(CONSTANTS), "0"));
            case 'L' -> expression(LONG, () -> any(variable('L'), variable('L'), "Long.MIN_VALUE", "(-1L)", "0x123456789L"));
            case 'D' -> expression(DOUBLE, () -> any(variable('D'), variable('D'), variable('D'), "0.5", "(-0.0)", "1e300"));
            case 'F' -> expression(FLOAT, () -> any(variable('F'), variable('F'), variable('F'), "2f", "Float.NaN"));
            case 'Z' -> expression(BOOLEAN, () -> fill("(#I $R #I)"));
            case 'N' -> expression(NODE, () -> variable('N'));
            case 'O' -> expression(OBJECT, () -> variable('O'));
            case 'X' -> fill(any("$I & 63", "#I >>> 26", counter() + " & 63", counters.isEmpty() ? "7" : counter(), "5"));
            case 'R' -> any("<", "<=", "==", "!=", ">", ">=");
            case 'K' -> any(CONSTANTS);
            case 'P' -> "" + (Model.ROUNDS / 2 + random.nextInt(Model.ROUNDS / 2));
            case 'T' -> fill(counters.isEmpty() ? any("9", "(#I & 15)", "(round == $P ? 66 : 9)") : any("3", "(#I & 3)"));
            case 'E' -> fill(any("60", "61", "(#I & 31)", "moreInts.length - 2", "(round == $P ? 200 : 50)", "(round > $P ? 0 : 33)"));
            case 'J' -> fill(any("0", "1", "2", "(round & 1)", "(round == $P ? $K % 70 : 1)", "(round == $P ? $K : 0)"));
            case 'C' -> call();
            case 'S' -> statements();
            default -> throw new AssertionError(letter);
        };
    }

    /** Only later methods are called, from few places and from no inner loop, so that a program ends soon. */
    private String call() {
        if (method == METHODS - 1 || calls >= MOST_CALLS || counters.size() > (method == 0 ? 1 : 0)) {
            return variable('I');
        }
        calls++;
        return fill("m" + (method + 1 + random.nextInt(METHODS - 1 - method)) + "($I, $L, #D, $N, #I, #F, #N)");
    }

    private String loop(String template) {
        String counter = "k" + names++;
        int body = template.indexOf("$S");
        String head = fill(template.substring(0, body)), tail = fill(template.substring(body + 2));
        counters.add(counter);
        String exit = fill(any("", "", "if ($Z) break;", "if ($Z) continue;"));
        String text = head + statements() + exit + statements() + tail;
        counters.remove(counter);
        return text.replace("@", counter);
    }

    /** The bounds are mostly worked out beforehand, so that they are the same on each trip. */
    private String arrayLoop() {
        String text = "for (" + any(ARRAY_RANGE) + ") { " + any(ARRAY_LOOP) + any("", "", any(ARRAY_LOOP)) + " }";
        if (random.nextInt(4) > 0) {
            text = "{ int @e = $E, @j = $J; " + text.replace("$E", "@e").replace("$J", "@j") + " }";
        }
        return fill(text).replace("@", "k" + names++);
    }

    private String statements() {
        StringBuilder text = new StringBuilder();
        nesting++;
        for (int count = nesting == 1 ? 2 + random.nextInt(6) : 1 + random.nextInt(2); count > 0; count--) {
            int choice = nesting > 3 ? 99 : random.nextInt(8 + 6 * nesting);
            text.append(switch (choice) {
                case 0, 1, 2 -> fill(any(COMPOUND).replace("@", "e" + names++));
                case 3, 4 -> counters.size() < 2 ? loop(any(LOOP)) : "";
                case 5 -> counters.isEmpty() ? arrayLoop() : "";
                case 6 -> fill("#I += $C;");
                default -> fill(any(SIMPLE));
            }).append('\n');
        }
        nesting--;
        return text.toString();
    }

    private String program(int seed) {
        StringBuilder text = new StringBuilder("import java.util.Arrays; final class Program" + seed + " extends Model {\n");
        text.append(fill(OWN_CLASSES));
        for (method = 0; method < METHODS; method++) {
            calls = 0;
            text.append("int m" + method + "(int i0, long l0, double d0, Node n0, int i1, float f0, Node n1) {\n");
            text.append("int i2 = i0 ^ 5, i3 = round, i4 = 1; long l1 = i1; double d1 = 1.5; float f1 = i0;\n");
            text.append("Node n2 = new Node(i1, n0); int[] a0 = {i0, i1, 2, 3}, a1 = moreInts;\n");
            text.append("Object o0 = n1, o1 = n2;\n").append(statements());
            if (random.nextInt(6) == 0) {
                // One call goes round often enough for its frame to move into compiled code.
                calls = MOST_CALLS;
                text.append(loop("for (int @ = 0, @n = trips(" + random.nextInt(12) + "); @ < @n; @++) { $S }"));
            }
            text.append(fill("note(#L + #I + Double.doubleToLongBits(#D + #F)); return #I + #I + #N.i + #A[2];\n}\n"));
        }
        text.append("void step(int i, long l, double d, Node node) {\n");
        for (method = METHODS - 1; method >= 0; method -= 1 + random.nextInt(2)) {
            text.append("try { note(m" + method + "(i, l, d, node, round, i / 3f, shared)); } catch (RuntimeException e) { note(1); }\n");
        }
        return text.append("m0(i, l, d, shared, 3, 0, node);\n}\n}\n").toString();
    }

    public static void main(String[] args) {
        if (args.length == 1) {
            int seed = Integer.parseInt(args[0]);
            System.out.print(new Generate(seed).program(seed));
            return;
        }
        Map<String, String> sources = new HashMap<>();
        for (int seed = Integer.parseInt(args[1]), end = seed + Integer.parseInt(args[2]); seed < end; seed++) {
            sources.put("Program" + seed, new Generate(seed).program(seed));
            if (sources.size() == PROGRAMS_PER_COMPILATION || seed == end - 1) {
                Javac.compile(sources, args[0]);
                sources.clear();
            }
        }
    }
}
