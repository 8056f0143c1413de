// flags: -XX:CompileThresholdScaling=0.02
package compiler;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Random;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** The library's methods that the compiler replaces give what the library's own code gives, exceptions included. */
public class Intrinsics {
    interface Case {
        Object run() throws Exception;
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
    }
}
