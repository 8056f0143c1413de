// flags: -XX:CompileThresholdScaling=0.02
package compiler;

import java.lang.ref.PhantomReference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Array;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The library's methods that the compiler replaces give what the library's own code gives, exceptions included. */
public class Intrinsics {
    interface Case {
        Object run() throws Exception;
    }

    static class Cell implements Cloneable {
        final String text;
        volatile long number;
        boolean isOdd;

        Cell(String text, int number) {
            this.text = text;
            this.number = number;
            isOdd = number % 2 != 0;
        }

        @Override
        public Object clone() throws CloneNotSupportedException {
            return super.clone();
        }

        @Override
        public String toString() {
            return text + number + isOdd;
        }
    }

    static final Random RANDOM = new Random(1);

    static void check(String label, int rounds, Case test) {
        long hash = 0;
        for (int i = 0; i < rounds; i++) {
            try {
                hash = hash * 31 + Arrays.deepHashCode(new Object[] {test.run()});
            } catch (Exception e) {
                hash = hash * 31 + e.getClass().getName().hashCode();
            }
        }
        System.out.println(label + ": " + Long.toHexString(hash));
    }

    static byte[] bytes(int count) {
        byte[] bytes = new byte[count];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static int index() {
        return RANDOM.nextInt(44) - 2;
    }

    static String text() {
        String letters = RANDOM.nextInt(4) == 0 ? "ab\u0161" : "aab\u00e9";
        StringBuilder text = new StringBuilder();
        for (int count = RANDOM.nextInt(RANDOM.nextBoolean() ? 4 : 70); count > 0; count--) {
            text.append(letters.charAt(RANDOM.nextInt(letters.length())));
        }
        return text.toString();
    }

    static BigInteger number(int bits) {
        BigInteger number = new BigInteger(1 + RANDOM.nextInt(bits), RANDOM);
        return RANDOM.nextInt(8) == 0 ? BigInteger.ONE.shiftLeft(number.bitLength()).subtract(BigInteger.ONE) : number;
    }

    static Object[] objects() {
        Object[] objects = RANDOM.nextBoolean() ? new String[40] : new Object[40];
        Arrays.setAll(objects, i -> objects instanceof String[] || i < 30 ? "s" + i : i);
        return objects;
    }

    static byte[][] crypt(String transformation) throws Exception {
        SecretKeySpec key = new SecretKeySpec(bytes(16 + 8 * RANDOM.nextInt(3)), "AES");
        GCMParameterSpec nonce = transformation.contains("GCM") ? new GCMParameterSpec(128, bytes(12)) : null;
        Cipher cipher = Cipher.getInstance(transformation);
        cipher.init(Cipher.ENCRYPT_MODE, key, nonce);
        byte[] secret = cipher.doFinal(bytes(RANDOM.nextInt(200)));
        cipher.init(Cipher.DECRYPT_MODE, key, nonce);
        return new byte[][] {secret, cipher.doFinal(secret)};
    }

    public static void main(String[] args) {
        check("comparing", 3000, () -> new Object[] {text().equals(text()), text().compareTo(text()), text().hashCode()});
        check("searching", 3000, () -> new int[] {text().indexOf(text(), index()), text().indexOf("ab\u00e9\u0161".charAt(index() & 3), index())});
        check("coding", 3000, () -> new String(text().getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8) + text());
        check("characters", 3000, () -> new String(text().toCharArray(), index() / 4, index() / 2));
        check("mismatch", 3000, () -> Arrays.mismatch(text().toCharArray(), text().toCharArray()));
        check("copying bytes", 3000, () -> {
            byte[] bytes = bytes(40);
            System.arraycopy(bytes, index(), bytes, index(), index() / 2);
            return bytes.clone();
        });
        check("copying objects", 2000, () -> {
            Object[] target = objects();
            System.arraycopy(objects(), index(), target, index() / 4, index() / 2);
            return new Object[] {Arrays.copyOf(target, index()), target.clone().getClass().getName()};
        });
        check("products", 1500, () -> number(1500).multiply(number(1500)).add(number(3000).pow(2)));
        check("powers", 200, () -> number(700).modPow(number(90), number(700).setBit(0)));
        check("remainders", 3000, () -> new double[] {(index() - 20) * 0.5 % (index() - 20), index() * -1e18 % index()});
        for (String digest : new String[] {"SHA-1", "SHA-256", "SHA-512"}) {
            check(digest, 300, () -> MessageDigest.getInstance(digest).digest(bytes(RANDOM.nextInt(400))));
        }
        check("AES", 200, () -> crypt("AES/ECB/PKCS5Padding"));
        check("GCM", 200, () -> crypt("AES/GCM/NoPadding"));
        check("CTR", 400, () -> {
            byte[] counter = bytes(16), text = bytes(700);
            Arrays.fill(counter, RANDOM.nextInt(16), 15, (byte) -1);
            Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(16 + 8 * RANDOM.nextInt(3)), "AES"), new IvParameterSpec(counter));
            cipher.update(text, index(), index() * 8, text, index());
            return new byte[][] {cipher.update(text, index(), index()), cipher.doFinal(text)};
        });
        for (Checksum sum : new Checksum[] {new CRC32(), new CRC32C(), new Adler32()}) {
            ByteBuffer direct = ByteBuffer.allocateDirect(400).put(bytes(400));
            check(sum.getClass().getSimpleName(), 1000, () -> {
                sum.update(index() * 99);
                sum.update(direct.clear().position(RANDOM.nextInt(400)));
                sum.update(bytes(400), index(), index() * 9);
                return sum.getValue();
            });
        }
        check("Base64", 1500, () -> {
            Base64.Encoder[] encoders = {Base64.getEncoder(), Base64.getUrlEncoder().withoutPadding(), Base64.getMimeEncoder()};
            Base64.Decoder[] decoders = {Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder()};
            int sort = RANDOM.nextInt(3);
            byte[] text = encoders[sort].encode(bytes(RANDOM.nextInt(RANDOM.nextBoolean() ? 9 : 900)));
            if (RANDOM.nextInt(4) == 0) {
                text[RANDOM.nextInt(text.length)] = (byte) "=-+*".charAt(index() & 3);
            }
            return new byte[][] {text, decoders[sort].decode(text)};
        });
        for (Charset charset : new Charset[] {StandardCharsets.ISO_8859_1, StandardCharsets.US_ASCII, StandardCharsets.UTF_8}) {
            check(charset.name(), 1000, () -> {
                String text = "a".repeat(index() + 2) + text();
                return new Object[] {text.getBytes(charset), charset.encode(CharBuffer.wrap(text.toCharArray()))};
            });
        }
        check("extrema", 3000, () -> {
            double[] edges = {0.0, -0.0, Double.NaN, 1, -1, Double.NEGATIVE_INFINITY};
            double one = edges[RANDOM.nextInt(6)], other = edges[RANDOM.nextInt(6)];
            return new double[] {Math.min(one, other), Math.max(one, other), Math.min((float) one, (float) other), Math.max((float) one, -0f)};
        });
        check("classes", 3000, () -> {
            Class<?>[] classes = {int.class, void.class, Object.class, Case.class, Cell.class, Cell[].class, long[].class, null};
            Class<?> any = classes[index() & 7];
            return any.getModifiers() + " " + any.getSuperclass() + any.isHidden() + Cell.class.getSuperclass() + Case.class.getSuperclass()
                    + Array.newInstance(any, index()).getClass() + Array.getLength(new long[index()]) + new int[3][index()][2].length;
        });
        check("cloning", 3000, () -> new Cell(text(), index()).clone().toString());
        check("referents", 3000, () -> {
            String one = text(), other = RANDOM.nextBoolean() ? one : null;
            return new WeakReference<>(one).refersTo(other) + " " + new PhantomReference<>(other, null).refersTo(null);
        });
        check("buffers", 2000, () -> {
            byte[] bytes = bytes(40);
            int before = bytes[9];
            ByteBuffer.wrap(bytes).putInt(index() / 4, before).putLong(index(), -1);
            return before * 256 + bytes[9];
        });
    }
}
