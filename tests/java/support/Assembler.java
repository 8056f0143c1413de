package support;

import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;

/** A loader for classes that javac would refuse to write. */
public final class Assembler extends ClassLoader implements Opcodes {
    private final Map<String, ClassWriter> written = new HashMap<>();
    private final int version;

    public Assembler(int version) {
        super("assembler", Assembler.class.getClassLoader());
        this.version = version;
    }

    public ClassWriter begin(int access, String name, String parent, String... interfaces) {
        ClassWriter writer = new ClassWriter(0);
        writer.visit(version, access, name, null, parent, interfaces);
        written.put(name.replace('/', '.'), writer);
        return writer;
    }

    /** A public class with a constructor. */
    public ClassWriter plain(String name, String parent, String... interfaces) {
        ClassWriter writer = begin(ACC_PUBLIC | ACC_SUPER, name, parent, interfaces);
        method(writer, ACC_PUBLIC, "<init>", "()V", code -> {
            code.visitVarInsn(ALOAD, 0);
            code.visitMethodInsn(INVOKESPECIAL, parent, "<init>", "()V", false);
        });
        return writer;
    }

    /** A method with room for four locals and four operands. A {@code return} follows the body. */
    public static void method(ClassWriter writer, int access, String name, String type, Consumer<MethodVisitor> body) {
        MethodVisitor code = writer.visitMethod(access, name, type, null, null);
        body.accept(code);
        code.visitInsn(RETURN);
        code.visitMaxs(4, 4);
    }

    public static void construct(MethodVisitor code, String name) {
        code.visitTypeInsn(NEW, name);
        code.visitInsn(DUP);
        code.visitMethodInsn(INVOKESPECIAL, name, "<init>", "()V", false);
    }

    /** Runs the body as a static method of a new class. */
    public void run(Consumer<MethodVisitor> body) throws Throwable {
        String name = "Main" + written.size();
        method(plain(name, "java/lang/Object"), ACC_PUBLIC | ACC_STATIC, "run", "()V", body);
        try {
            loadClass(name).getMethod("run").invoke(null);
        } catch (java.lang.reflect.InvocationTargetException wrapper) {
            throw wrapper.getCause();
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (!written.containsKey(name)) {
            throw new ClassNotFoundException(name);
        }
        byte[] bytes = written.get(name).toByteArray();
        return defineClass(name, bytes, 0, bytes.length);
    }
}
