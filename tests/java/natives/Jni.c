#include <jni.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(result, name, ...) JNIEXPORT result Java_natives_Jni_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
#define STRING "Ljava/lang/String;"

static JavaVM *vm;
static jclass jni_class;

static jobjectArray array_of(JNIEnv *env, const char *component, int count, const jobject *elements) {
    jobjectArray array = JNI(NewObjectArray, count, JNI(FindClass, component), NULL);
    for (int i = 0; i < count; i++) JNI(SetObjectArrayElement, array, i, elements[i]);
    return array;
}

static jobject call_with_list(JNIEnv *env, jmethodID method, ...) {
    va_list list;
    va_start(list, method);
    jobject result = JNI(CallStaticObjectMethodV, jni_class, method, list);
    va_end(list);
    return result;
}

NATIVE(jobjectArray, relay, jboolean z, jbyte b, jchar c, jshort s, jint i, jlong j, jfloat f, jdouble d, jobject l,
       jdouble d2, jdouble d3, jdouble d4, jdouble d5, jdouble d6, jdouble d7, jfloat f2, jint i2) {
    jmethodID many = JNI(GetStaticMethodID, self, "many", "(ZBCSIJFDLjava/lang/Object;DDDDDDFI)" STRING);
    jvalue values[] = {{.z = z},  {.b = b},  {.c = c},  {.s = s},  {.i = i},  {.j = j},  {.f = f},  {.d = d}, {.l = l},
                       {.d = d2}, {.d = d3}, {.d = d4}, {.d = d5}, {.d = d6}, {.d = d7}, {.f = f2}, {.i = i2}};
    jobject results[] = {
        JNI(CallStaticObjectMethod, self, many, z, b, c, s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f2, i2),
        call_with_list(env, many, z, b, c, s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f2, i2),
        JNI(CallStaticObjectMethodA, self, many, values),
    };
    return array_of(env, "java/lang/String", 3, results);
}

NATIVE(jobjectArray, dispatch, jobject object) {
    jclass base = JNI(GetSuperclass, JNI(GetObjectClass, object));
    jmethodID who = JNI(GetMethodID, base, "who", "()" STRING);
    jclass number = JNI(FindClass, "java/lang/Double");
    jobject boxed = JNI(NewObject, number, JNI(GetMethodID, number, "<init>", "(D)V"), -300.5);
    char text[100];
    snprintf(text, sizeof text, "%d %d %d %d %ld %.1f %.1f",
             JNI(CallBooleanMethod, boxed, JNI(GetMethodID, number, "isNaN", "()Z")),
             JNI(CallByteMethod, boxed, JNI(GetMethodID, number, "byteValue", "()B")),
             JNI(CallShortMethod, boxed, JNI(GetMethodID, number, "shortValue", "()S")),
             JNI(CallIntMethod, boxed, JNI(GetMethodID, number, "intValue", "()I")),
             JNI(CallLongMethod, boxed, JNI(GetMethodID, number, "longValue", "()J")),
             JNI(CallFloatMethod, boxed, JNI(GetMethodID, number, "floatValue", "()F")),
             JNI(CallDoubleMethod, boxed, JNI(GetMethodID, number, "doubleValue", "()D")));
    jobject results[] = {JNI(CallObjectMethod, object, who), JNI(CallNonvirtualObjectMethod, object, base, who), JNI(NewStringUTF, text)};
    return array_of(env, "java/lang/String", 3, results);
}

NATIVE(jobject, construct) {
    return JNI(NewObject, self, JNI(GetMethodID, self, "<init>", "(ID)V"), 40, 0.5);
}

#define DECREMENT(Type, name, descriptor)                             \
    do {                                                              \
        jfieldID field = JNI(GetFieldID, jni_class, name, descriptor); \
        JNI(Set##Type##Field, self, field, JNI(Get##Type##Field, self, field) - 1); \
    } while (0)

NATIVE(void, changeFields) {
    DECREMENT(Boolean, "z", "Z");
    DECREMENT(Byte, "b", "B");
    DECREMENT(Char, "c", "C");
    DECREMENT(Short, "s", "S");
    DECREMENT(Int, "i", "I");
    DECREMENT(Long, "j", "J");
    DECREMENT(Float, "f", "F");
    DECREMENT(Double, "d", "D");
    JNI(SetObjectField, self, JNI(GetFieldID, jni_class, "l", "Ljava/lang/Object;"), self);
    jfieldID shared = JNI(GetStaticFieldID, jni_class, "shared", "J");
    JNI(SetStaticLongField, jni_class, shared, JNI(GetStaticLongField, jni_class, shared) << 40);
}

NATIVE(jstring, reverse, jstring text) {
    jchar reversed[16];
    jsize length = JNI(GetStringLength, text);
    const jchar *units = JNI(GetStringCritical, text, NULL);
    for (int i = 0; i < length; i++) reversed[i] = units[length - 1 - i];
    JNI(ReleaseStringCritical, text, units);
    return JNI(NewString, reversed, length);
}

NATIVE(jstring, utf, jstring text) {
    char copy[64];
    const char *bytes = JNI(GetStringUTFChars, text, NULL);
    snprintf(copy, sizeof copy, "%d %s", JNI(GetStringUTFLength, text), bytes);
    JNI(ReleaseStringUTFChars, text, bytes);
    return JNI(NewStringUTF, copy);
}

NATIVE(jstring, region__Ljava_lang_String_2II, jstring text, jint start, jint count) {
    char bytes[32] = "xxxxxxxxxxxx";
    JNI(GetStringUTFRegion, text, start, count, bytes);
    return JNI(ExceptionCheck) ? NULL : JNI(NewStringUTF, bytes);
}

NATIVE(jintArray, arrays, jintArray values) {
    jint *elements = JNI(GetIntArrayElements, values, NULL);
    elements[0] = 10;
    JNI(ReleaseIntArrayElements, values, elements, JNI_COMMIT);
    elements[1] = 20;
    jintArray copy = JNI(NewIntArray, JNI(GetArrayLength, values) + 1);
    JNI(SetIntArrayRegion, copy, 1, 3, elements);
    JNI(ReleaseIntArrayElements, values, elements, JNI_ABORT);
    return copy;
}

NATIVE(void, region___3JII, jlongArray values, jint start, jint count) {
    jlong buffer[8];
    JNI(GetLongArrayRegion, values, start, count, buffer);
}

NATIVE(void, store, jobjectArray array, jint index, jobject value) {
    JNI(SetObjectArrayElement, array, index, value);
}

NATIVE(void, incrementCritically, jbyteArray array) {
    jsize length = JNI(GetArrayLength, array);
    jbyte *outer = JNI(GetPrimitiveArrayCritical, array, NULL);
    JNI(ReleasePrimitiveArrayCritical, array, JNI(GetPrimitiveArrayCritical, array, NULL), JNI_ABORT);
    for (int i = 0; i < length; i++) outer[i]++;
    JNI(ReleasePrimitiveArrayCritical, array, outer, 0);
}

NATIVE(jstring, references, jobject object) {
    jobject dropped = JNI(AllocObject, self), kept = JNI(AllocObject, self);
    jobject global = JNI(NewGlobalRef, kept);
    jweak to_dropped = JNI(NewWeakGlobalRef, dropped), to_kept = JNI(NewWeakGlobalRef, kept);
    JNI(DeleteLocalRef, dropped);
    JNI(DeleteLocalRef, kept);
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
    char text[100];
    snprintf(text, sizeof text, "kinds %d %d %d, cleared %d, kept %d", JNI(GetObjectRefType, object), JNI(GetObjectRefType, global),
             JNI(GetObjectRefType, to_kept), JNI(NewLocalRef, to_dropped) == NULL, JNI(IsSameObject, to_kept, global));
    JNI(DeleteWeakGlobalRef, to_dropped);
    JNI(DeleteWeakGlobalRef, to_kept);
    JNI(DeleteGlobalRef, global);
    return JNI(NewStringUTF, text);
}

/* Together the arrays are larger than the heap, so each frame must let go of its own. */
NATIVE(jobject, frames, jint count) {
    jobject last = NULL;
    for (int i = 0; i < count; i++) {
        JNI(DeleteLocalRef, last);
        if (JNI(PushLocalFrame, 2) != JNI_OK || !JNI(NewByteArray, 100000)) return NULL;
        last = JNI(PopLocalFrame, JNI(NewStringUTF, "survivor"));
    }
    return last;
}

NATIVE(void, leaveFramePushed) {
    JNI(PushLocalFrame, 2);
}

/* The frame that it pops is its own, whatever the method that it calls leaves behind. */
NATIVE(jobject, framesAcrossCalls, jint count) {
    jmethodID leave = JNI(GetStaticMethodID, self, "leaveFramePushed", "()V");
    for (int i = 0; i < count; i++) {
        if (JNI(PushLocalFrame, 2) != JNI_OK || !JNI(NewByteArray, 100000)) return NULL;
        JNI(CallStaticVoidMethod, self, leave);
        JNI(PopLocalFrame, NULL);
    }
    return JNI(NewStringUTF, "released");
}

NATIVE(jthrowable, catchFailure) {
    JNI(CallStaticVoidMethod, self, JNI(GetStaticMethodID, self, "fail", "()V"));
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    return thrown;
}

NATIVE(void, throwNew, jstring name) {
    const char *text = JNI(GetStringUTFChars, name, NULL);
    jclass class = JNI(FindClass, text);
    JNI(ReleaseStringUTFChars, name, text);
    if (class) JNI(ThrowNew, class, "from C");
}

NATIVE(void, lookUp, jstring name) {
    const char *text = JNI(GetStringUTFChars, name, NULL);
    JNI(GetStaticMethodID, self, text, "()V");
    JNI(ReleaseStringUTFChars, name, text);
}

static void *visit(void *unused) {
    JNIEnv *env;
    JavaVMAttachArgs attachment = {JNI_VERSION_10, "visitor", NULL};
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_10) != JNI_EDETACHED) return NULL;
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&env, &attachment) != JNI_OK) return NULL;
    jclass class = JNI(FindClass, "natives/Jni");
    jobject name = JNI(NewGlobalRef, JNI(CallStaticObjectMethod, class, JNI(GetStaticMethodID, class, "threadName", "()" STRING)));
    return (*vm)->DetachCurrentThread(vm) == JNI_OK ? name : NULL;
}

NATIVE(jobject, fromNewThread) {
    pthread_t thread;
    void *name = NULL;
    if ((*vm)->DetachCurrentThread(vm) == JNI_OK) return NULL;
    if (pthread_create(&thread, NULL, visit, NULL) == 0) pthread_join(thread, &name);
    return name;
}

NATIVE(jboolean, holdsInside, jobject monitor) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    JNI(MonitorEnter, monitor);
    jboolean holds = JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z"), monitor);
    return JNI(MonitorExit, monitor) == JNI_OK && holds;
}

static char memory[] = {3, 5, 8};

NATIVE(jobject, buffer) {
    jobject buffer = JNI(NewDirectByteBuffer, memory, sizeof memory);
    return JNI(GetDirectBufferAddress, buffer) == memory ? buffer : NULL;
}

NATIVE(jlong, capacity, jobject buffer) {
    return JNI(GetDirectBufferCapacity, buffer);
}

NATIVE(jobjectArray, reflect, jobject method, jobject field) {
    jobject results[] = {
        JNI(ToReflectedMethod, self, JNI(FromReflectedMethod, method), JNI_TRUE),
        JNI(ToReflectedField, self, JNI(FromReflectedField, field), JNI_FALSE),
    };
    return array_of(env, "java/lang/Object", 2, results);
}

NATIVE(jobjectArray, classes, jobject loader, jbyteArray file) {
    jbyte *bytes = JNI(GetByteArrayElements, file, NULL);
    jclass defined = JNI(DefineClass, NULL, loader, bytes, JNI(GetArrayLength, file));
    JNI(ReleaseByteArrayElements, file, bytes, JNI_ABORT);
    jclass array = JNI(FindClass, "[[I"), cloneable = JNI(FindClass, "java/lang/Cloneable");
    if (!JNI(IsAssignableFrom, array, cloneable) || JNI(IsInstanceOf, loader, cloneable)) return NULL;
    jobject results[] = {defined, array, JNI(GetSuperclass, cloneable), JNI(GetModule, cloneable)};
    return array_of(env, "java/lang/Object", 4, results);
}

NATIVE(jstring, na_000efve_1name) {
    return JNI(NewStringUTF, "found");
}

static jint add_one(JNIEnv *env, jclass self, jint value) {
    return value + 1;
}

NATIVE(void, unregister) {
    JNI(UnregisterNatives, self);
}

JNIEXPORT jint JNI_OnLoad(JavaVM *given, void *reserved) {
    JNIEnv *env;
    if ((*given)->GetEnv(given, (void **)&env, JNI_VERSION_1_8) != JNI_OK || JNI(GetJavaVM, &vm) != JNI_OK) return JNI_ERR;
    jni_class = JNI(NewGlobalRef, JNI(FindClass, "natives/Jni"));
    JNINativeMethod method = {"registered", "(I)I", add_one};
    return JNI(RegisterNatives, jni_class, &method, 1) == JNI_OK ? JNI(GetVersion) : JNI_ERR;
}
