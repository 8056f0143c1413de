import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Writes random programs that extend {@link Model}: {@code Generate FOLDER FIRST-SEED COUNT}.
 *
 * <p>A grammar is a list of templates. In one, {@code $I} stands for an expression of the type with that letter,
 * {@code #I} for a variable of it, {@code $X} for an index that is mostly in range, and {@code $S} for statements.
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
    };
    private static final String[] LONG = {
        "($L + $L)", "($L - $L)", "($L * $L)", "($L & $L)", "($L | $L)", "($L ^ $L)", "($L << $I)", "($L >> $I)",
        "($L >>> $I)", "($L / ($L | 1))", "($L % ($L | 1))", "($L / $K)", "($L % $K)", "($L % 1000000007000L)", "(-$L)",
        "(long) $I", "(long) $D", "(long) $F", "($I & 0xffffffffL)", "($Z ? $L : $L)", "longs[$X]", "#N.l",
        "Math.multiplyHigh($L, $L)", "Math.max($L, $L)", "Long.rotateRight($L, $K)", "Long.reverseBytes($L)",
        "Double.doubleToLongBits($D)", "new Pair($I, $L).second()", "Long.valueOf($L).longValue()",
    };
    private static final String[] DOUBLE = {
        "($D + $D)", "($D - $D)", "($D * $D)", "($D / $D)", "($D % 7.5)", "(-$D)", "(double) $I", "(double) $L",
        "(double) $F", "($Z ? $D : $D)", "doubles[$X]", "#N.d", "Math.sqrt($D)", "Math.abs($D)", "Math.floor($D)",
        "Math.ceil($D)", "Math.rint($D)", "Math.min($D, $D)", "($D / 4)",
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
    };
    private static final String[] NODE = {
        "new Node($I, #N)", "new Node($I, #N)", "new Node($I, new Node($I, null))", "new Heavy($I, #N)", "shared",
        "new Light($I, #N)", "nodes[$X]", "($Z ? $N : $N)", "(#N.next == null ? #N : shared)",
        "(round > $P ? new Brittle($I, #N) : #N)", "(round == $P ? null : #N)", "(round == $P ? (Heavy) #N : #N)",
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
    };
    private static final String[] COMPOUND = {
        "if ($Z) { $S }", "if ($Z) { $S } else { $S }", "try { $S } catch (ArithmeticException e$U) { $S }",
        "try { $S } catch (RuntimeException e$U) { #I++; }", "try { $S } finally { note(#I); }", "synchronized (#N) { $S }",
        "switch ($I & 7) { case 0: $S case 1: $S break; case 2: case 5: $S break; case 3: #I++; case 4: #L--; break; "
                + "case 6: #I ^= 5; break; default: $S }",
        "switch (0 + $I) { case -900: $S break; case 1: case 2: #I--; break; case 100000: $S }",
    };
    /** {@code @} is the loop's variable. */
    private static final String[] LOOP = {
        "for (int @ = 0; @ < $T; @++) { $S }", "for (int @ = $T; @ >= 0; @--) { $S }",
        "for (int @ = #I & 3; @ <= $T; @ += 2) { $S }", "for (int @ = $T; @ > 0; @ -= 3) { $S }",
        "{ int @ = 0; do { $S } while (++@ < $T); }", "for (int @ = Integer.MAX_VALUE - 3; @ > 0; @++) { $S }",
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
    };
    private static final String[] CONSTANTS = {
        "1", "2", "3", "7", "8", "10", "31", "32", "63", "255", "641", "65536", "(-1)", "(-2)", "(-16)", "(-1000)",
        "Integer.MAX_VALUE", "Integer.MIN_VALUE", "0x40000000",
    };
    private static final Pattern HOLE = Pattern.compile("[$#][A-Z]");
    private static final int METHODS = 6;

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
            case 'X' -> fill(any("$I & 63", "#I >>> 26", counter() + " & 63", counters.isEmpty() ? "7" : counter(), "5"));
            case 'R' -> any("<", "<=", "==", "!=", ">", ">=");
            case 'K' -> any(CONSTANTS);
            case 'P' -> "" + (150 + random.nextInt(250));
            case 'T' -> fill(counters.isEmpty() ? any("12", "(#I & 15)", "(round > $P ? 66 : 9)") : any("3", "(#I & 3)"));
            case 'E' -> fill(any("60", "61", "(#I & 31)", "moreInts.length - 2", "(round == $P ? 200 : 50)"));
            case 'U' -> "" + names++;
            case 'C' -> call();
            case 'S' -> statements();
            default -> throw new AssertionError(letter);
        };
    }

    /** Only later methods are called, from few places and from no inner loop, so that a program ends soon. */
    private String call() {
        if (method == METHODS - 1 || calls >= 2 || counters.size() > (method == 0 ? 1 : 0)) {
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

    private String statements() {
        StringBuilder text = new StringBuilder();
        nesting++;
        for (int count = nesting == 1 ? 2 + random.nextInt(9) : 1 + random.nextInt(2); count > 0; count--) {
            int choice = nesting > 3 ? 99 : random.nextInt(8 + 6 * nesting);
            String arrayLoop = "for (int @ = " + any("0", "0", "1", "#I & 7") + "; @ < $E; @++) { " + any(ARRAY_LOOP) + " }";
            text.append(switch (choice) {
                case 0, 1, 2 -> fill(any(COMPOUND));
                case 3, 4 -> counters.size() < 2 ? loop(any(LOOP)) : "";
                case 5 -> counters.isEmpty() ? fill(arrayLoop).replace("@", "k" + names++) : "";
                case 6 -> fill("#I += $C;");
                default -> fill(any(SIMPLE));
            }).append('\n');
        }
        nesting--;
        return text.toString();
    }

    private String program(int seed) {
        StringBuilder text = new StringBuilder("final class Program" + seed + " extends Model {\n");
        for (method = 0; method < METHODS; method++) {
            calls = 0;
            text.append("int m" + method + "(int i0, long l0, double d0, Node n0, int i1, float f0, Node n1) {\n");
            text.append("int i2 = i0 ^ 5, i3 = round, i4 = 1; long l1 = i1; double d1 = 1.5; float f1 = i0;\n");
            text.append("Node n2 = new Node(i1, n0); int[] a0 = {i0, i1, 2, 3}, a1 = moreInts;\n").append(statements());
            text.append(fill("note(#L + #I + Double.doubleToLongBits(#D + #F)); return #I + #I + #N.i + #A[2];\n}\n"));
        }
        text.append("void step(int i, long l, double d, Node node) {\n");
        for (method = METHODS - 1; method >= 0; method -= 1 + random.nextInt(2)) {
            text.append("try { note(m" + method + "(i, l, d, node, round, i / 3f, shared)); } catch (RuntimeException e) { note(1); }\n");
        }
        return text.append("m0(i, l, d, shared, 3, 0, node);\n}\n}\n").toString();
    }

    public static void main(String[] args) throws IOException {
        for (int seed = Integer.parseInt(args[1]), end = seed + Integer.parseInt(args[2]); seed < end; seed++) {
            Files.writeString(Path.of(args[0], "Program" + seed + ".java"), new Generate(seed).program(seed));
        }
    }
}
