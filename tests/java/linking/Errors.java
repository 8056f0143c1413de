// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// until: 21
package linking;

import static support.Assembler.construct;
import static support.Assembler.method;
import static support.Show.outcome;

import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;
import support.Assembler;

/** Each way in which classes can fail to fit together gives the error that the specification names. */
public class Errors implements Opcodes {
    static final String OBJECT = "java/lang/Object";
    static final int INTERFACE = ACC_PUBLIC | ACC_INTERFACE | ACC_ABSTRACT;
    static final Assembler LOADER = new Assembler(V17);

    static void check(String label, Consumer<MethodVisitor> body) {
        outcome(label, () -> LOADER.run(body));
    }

    static void call(String label, int opcode, String receiver, String owner, String name) {
        check(label, code -> {
            construct(code, receiver);
            code.visitMethodInsn(opcode, owner, name, "()V", opcode == INVOKEINTERFACE);
        });
    }

    public static void main(String[] arguments) {
        ClassWriter base = LOADER.plain("p/Base", OBJECT);
        base.visitField(ACC_PUBLIC, "instance", "I", null, null);
        base.visitField(ACC_PUBLIC | ACC_STATIC | ACC_FINAL, "constant", "I", null, null);
        base.visitMethod(ACC_PUBLIC | ACC_NATIVE, "unbound", "()V", null, null);
        method(base, ACC_PRIVATE, "secret", "()V", code -> {});
        method(base, ACC_PUBLIC | ACC_FINAL, "fixed", "()V", code -> {});
        LOADER.begin(ACC_SUPER, "p/Hidden", OBJECT);
        LOADER.begin(INTERFACE, "Needs", OBJECT).visitMethod(ACC_PUBLIC | ACC_ABSTRACT, "act", "()V", null, null);
        method(LOADER.begin(INTERFACE, "Left", OBJECT), ACC_PUBLIC, "act", "()V", code -> {});
        method(LOADER.begin(INTERFACE, "Right", OBJECT), ACC_PUBLIC, "act", "()V", code -> {});
        LOADER.plain("Lacks", OBJECT, "Needs");
        LOADER.plain("Torn", OBJECT, "Left", "Right");
        LOADER.plain("Inherits", OBJECT, "Left", "Needs");
        method(LOADER.plain("Shy", OBJECT, "Needs"), 0, "act", "()V", code -> {});
        method(LOADER.plain("Overrides", "p/Base"), ACC_PUBLIC, "fixed", "()V", code -> {});
        LOADER.plain("Hen", "Egg");
        LOADER.plain("Egg", "Hen");
        LOADER.plain("ExtendsFinal", "java/lang/String");
        LOADER.plain("ExtendsInterface", "Needs");
        LOADER.plain("ImplementsClass", OBJECT, "p/Base");
        LOADER.plain("java/lang/Intruder", OBJECT);

        for (String name : "Missing p/Hidden Needs Hen Overrides ExtendsFinal ExtendsInterface ImplementsClass java/lang/Intruder".split(" ")) {
            check("new " + name, code -> code.visitTypeInsn(NEW, name));
        }
        check("no such field", code -> code.visitFieldInsn(GETSTATIC, "p/Base", "missing", "I"));
        check("instance field as static", code -> code.visitFieldInsn(GETSTATIC, "p/Base", "instance", "I"));
        check("final field", code -> {
            code.visitInsn(ICONST_1);
            code.visitFieldInsn(PUTSTATIC, "p/Base", "constant", "I");
        });
        call("no such method", INVOKEVIRTUAL, "p/Base", "p/Base", "missing");
        call("private method", INVOKEVIRTUAL, "p/Base", "p/Base", "secret");
        call("instance method as static", INVOKESTATIC, "p/Base", "p/Base", "fixed");
        call("unbound native", INVOKEVIRTUAL, "p/Base", "p/Base", "unbound");
        call("class as interface", INVOKEINTERFACE, "p/Base", "p/Base", "fixed");
        call("interface as class", INVOKEVIRTUAL, "Lacks", "Needs", "act");
        call("not an implementer", INVOKEINTERFACE, "p/Base", "Needs", "act");
        call("unimplemented", INVOKEINTERFACE, "Lacks", "Needs", "act");
        call("implementation not public", INVOKEINTERFACE, "Shy", "Needs", "act");
        call("two defaults", INVOKEVIRTUAL, "Torn", "Torn", "act");
        call("a default and an abstract", INVOKEINTERFACE, "Inherits", "Needs", "act");

        for (int depth = 0; depth < 5_000; depth++) {
            LOADER.begin(ACC_PUBLIC, "Deep" + depth, "Deep" + (depth + 1));
        }
        outcome("deep hierarchy", () -> LOADER.loadClass("Deep0"));
    }
}
