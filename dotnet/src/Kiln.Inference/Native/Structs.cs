using System.Runtime.InteropServices;
using System.Text;

namespace Kiln.Native;

// The structs of kiln.h, field for field.

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeString
{
    public byte* Data;
    public nuint Size;

    public override readonly string ToString() => Size == 0 ? "" : Encoding.UTF8.GetString(Data, checked((int)Size));
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeTensorView
{
    public ElementType ElementType;
    public int Rank;
    public long* Shape;
    public void* Data;
    public nuint ByteSize;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeInput
{
    public NativeString Name;
    public NativeTensorView Tensor;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeInputShape
{
    public NativeString Name;
    public long* Shape;
    public nuint Rank;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeTensorInfo
{
    public NativeString Name;
    public ElementType ElementType;
    public int Rank;
    public long* Shape;
    public NativeString* DimensionNames;
    public long* OptShape;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeEngineOptions
{
    public nuint StructSize;
    public DeviceKind Device;
    public int DeviceIndex;
    public Precision Precision;
    public int Threads;
    public int OptimizationLevel;
    public int AllowExternalLinks;
    public NativeInputShape* Shapes;
    public nuint ShapeCount;
    public NativeString CacheDirectory;
    public nint Progress;
    public void* ProgressUser;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeEngineInfo
{
    public nuint StructSize;
    public DeviceKind Device;
    public int DeviceIndex;
    public Precision Precision;
    public int InputCount;
    public int OutputCount;
    public int MetadataCount;
    public NativeString DeviceName;
    public NativeString DeviceReason;
}
