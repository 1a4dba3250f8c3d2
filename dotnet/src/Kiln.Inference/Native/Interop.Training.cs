using System.Runtime.InteropServices;

namespace Kiln.Native;

// train.h and train_files.h. A variable is a plain pointer, which Pins keeps alive.
internal static unsafe partial class Interop
{
    [UnmanagedFunctionPointer(Cdecl)]
    public delegate int TrainFunction(void* user, nint* arguments, nuint count, nint* results, nuint resultCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_create(in NativeTensorView elements, in NativeDevice device, nint* variable);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_fill(
        Fill fill, double a, double b, ElementType type, long* shape, nuint rank, in NativeDevice device,
        nint* variable);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_share(nint variable, nint* same);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_variable_release(nint variable);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_get_info(nint variable, ref NativeVariableInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_read(nint variable, void* data, nuint byteSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_print(nint variable, out TextHandle text);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_assign(nint variable, nint source);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_move(nint variable, in NativeDevice device);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_to(nint variable, in NativeDevice device, nint* result);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_call(
        byte* function, nuint functionSize, nint* operands, nuint operandCount, long* integers, nuint integerCount,
        double* reals, nuint realCount, nint* result);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_set_requires_grad(nint variable, int required);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_backward(nint result, nint seed, int keepHistory);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_gradients(
        nint result, nint seed, int keepHistory, nint* sources, nuint count, nint* gradients);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_get_grad(nint variable, nint* gradient);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variable_set_grad(nint variable, nint gradient);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_variables_clip_grad(nint* variables, nuint count, double maxNorm, out double norm);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern TrainModes kiln_train_set_modes(TrainModes modes);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_train_seed(ulong seed);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_train_get_memory(NativeDevice* device, ref NativeTrainMemory memory);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_train_trim_memory();

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_options_init(out NativeLayerOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_create(in NativeLayerOptions options, out LayerHandle layer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_layer_release(nint layer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_set_training(LayerHandle layer, int training);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_forward(
        LayerHandle layer, nint* inputs, nuint inputCount, nint* outputs, nuint outputCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_tensor_count(LayerHandle layer, out nuint count);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_layer_get_tensor(
        LayerHandle layer, nuint index, out NativeString name, out int isParameter, out nint variable);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_options_init(out NativeOptimizerOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_create(
        in NativeOptimizerOptions options, nint* parameters, nuint count, out OptimizerHandle optimizer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_optimizer_release(nint optimizer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_add(
        OptimizerHandle optimizer, nint* parameters, nuint count, double rateFactor, double weightDecay);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_zero_grad(OptimizerHandle optimizer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_step(OptimizerHandle optimizer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_get_info(OptimizerHandle optimizer, ref NativeOptimizerInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_optimizer_set_learning_rate(OptimizerHandle optimizer, double rate);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_step_options_init(out NativeStepOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_step_create(nint optimizer, in NativeStepOptions options, out StepHandle step);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_step_release(nint step);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_step_run(
        StepHandle step, nint function, void* user, nint* arguments, nuint argumentCount, nint* results,
        nuint resultCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_save(
        byte* path, nuint pathSize, NativeNamedVariable* variables, nuint variableCount, nint optimizer,
        NativeMetadataEntry* metadata, nuint metadataCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_open(byte* path, nuint pathSize, out CheckpointHandle checkpoint);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_checkpoint_release(nint checkpoint);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_get_info(CheckpointHandle checkpoint, ref NativeCheckpointInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_get_tensor(CheckpointHandle checkpoint, int index, out NativeInput tensor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_get_metadata(
        CheckpointHandle checkpoint, int index, out NativeMetadataEntry entry);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_checkpoint_restore(
        CheckpointHandle checkpoint, NativeNamedVariable* variables, nuint variableCount, nint optimizer,
        NativeString* skipped, nuint skippedCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_export_onnx(in NativeExport model, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_export_onnx_bytes(in NativeExport model, out TensorHandle bytes);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_load(
        byte* path, nuint pathSize, in NativeOnnxLayerOptions options, out LayerHandle layer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_load_bytes(
        byte* model, nuint modelSize, in NativeOnnxLayerOptions options, out LayerHandle layer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_get_info(LayerHandle layer, ref NativeOnnxLayerInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_get_input(LayerHandle layer, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_get_output(LayerHandle layer, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_onnx_layer_get_metadata(LayerHandle layer, int index, out NativeMetadataEntry entry);
}
