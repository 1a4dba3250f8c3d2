"""The C ABI for training, as a few Python classes."""

import ctypes
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
from library import DEVICES, KilnError, String, View, check, library
from onnx import helper

NO_GRAD, ANOMALIES = 1, 2
FP32, TF32, FP16 = 1, 2, 3
LAYERS = ["linear", "conv2d", "conv_transpose2d", "batch_norm", "layer_norm", "embedding", "dropout"]
OPTIMIZERS = ["sgd", "adam", "adamw"]
Pair = c_int64 * 2
Function = CFUNCTYPE(c_int32, c_void_p, POINTER(c_void_p), c_size_t, POINTER(c_void_p), c_size_t)


def fields(kind, names):
    return [(name, kind) for name in names.split()]


class Device(Structure):
    _fields_ = fields(c_int32, "kind index")


class Info(Structure):
    _fields_ = (
        *fields(c_uint64, "struct_size identity"),
        *fields(c_int32, "dtype rank"),
        ("shape", c_int64 * 8),
        ("device", Device),
        *fields(c_int32, "requires_grad reserved"),
    )


class Memory(Structure):
    _fields_ = fields(c_uint64, "struct_size in_use cached peak")


class LayerOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *fields(c_int32, "kind bias"),
        *fields(c_int64, "inputs outputs"),
        *fields(Pair, "window stride padding dilation output_padding"),
        ("groups", c_int64),
        *fields(c_double, "epsilon momentum rate"),
    )


class OptimizerOptions(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *fields(c_int32, "kind nesterov"),
        *fields(c_double, "learning_rate weight_decay momentum beta1 beta2 epsilon max_gradient_norm"),
        *fields(c_int32, "schedule reserved"),
        *fields(c_int64, "warmup_steps schedule_steps"),
        ("schedule_factor", c_double),
    )


class OptimizerInfo(Structure):
    _fields_ = (*fields(c_int64, "struct_size steps"), *fields(c_double, "learning_rate scheduled_rate loss_scale"))


class StepOptions(Structure):
    _fields_ = (("struct_size", c_size_t), *fields(c_int32, "precision optimization_level"))


def call(function, *arguments):
    check(getattr(library(), function)(*arguments))


def counted(kind, items):
    """An array and its length, as the ABI takes them."""
    items = list(items)
    return (kind * len(items))(*items), c_size_t(len(items))


def handles(variables):
    return counted(c_void_p, (variable.handle for variable in variables))


def device_of(name):
    return byref(Device(DEVICES[name], 0))


def filled(kind, function, *arguments):
    struct = kind(ctypes.sizeof(kind))
    call(function, *arguments, byref(struct))
    return struct


def options_of(kind, initializer, settings):
    options = kind()
    call(initializer, byref(options), c_size_t(ctypes.sizeof(options)))
    for name, value in settings.items():
        is_pair = isinstance(getattr(options, name), Pair)
        setattr(options, name, Pair(*np.broadcast_to(value, 2)) if is_pair else value)
    return byref(options)


class Owner:
    """Releases its handle."""

    release = ""

    def __init__(self, handle):
        self.handle = c_void_p(handle)
        self._release = getattr(library(), self.release)

    def __del__(self):
        if hasattr(self, "_release"):
            self._release(self.handle)


def created(function, *arguments):
    handle = c_void_p()
    call(function, *arguments, byref(handle))
    return handle.value


class Variable(Owner):
    """`x.name(...)` calls that function. Its other operands come first, and then integers and reals."""

    release = "kiln_variable_release"

    @staticmethod
    def of(array, device="cpu", requires_grad=False):
        array = np.array(array, order="C")
        dtype, shape = helper.np_dtype_to_tensor_dtype(array.dtype), (c_int64 * array.ndim)(*array.shape)
        view = View(dtype, array.ndim, shape, array.ctypes.data, array.nbytes)
        variable = Variable(created("kiln_variable_create", byref(view), device_of(device)))
        variable.require_grad(requires_grad)
        return variable

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)

        def apply(*arguments):
            operands = [self, *(each for each in arguments if isinstance(each, Variable))]
            integers = counted(c_int64, (each for each in arguments if isinstance(each, int)))
            reals = counted(c_double, (each for each in arguments if isinstance(each, float)))
            text = name.encode(), c_size_t(len(name))
            return Variable(created("kiln_variable_call", *text, *handles(operands), *integers, *reals))

        return apply

    @property
    def info(self):
        return filled(Info, "kiln_variable_get_info", self.handle)

    @property
    def shape(self):
        return tuple(self.info.shape[: self.info.rank])

    @property
    def grad(self):
        handle = created("kiln_variable_get_grad", self.handle)
        return Variable(handle) if handle else None

    def numpy(self):
        array = np.empty(self.shape, helper.tensor_dtype_to_np_dtype(self.info.dtype))
        call("kiln_variable_read", self.handle, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return array

    def require_grad(self, required=True):
        call("kiln_variable_set_requires_grad", self.handle, int(required))

    def assign(self, source):
        source = source if isinstance(source, Variable) else Variable.of(source)
        call("kiln_variable_assign", self.handle, source.handle)

    def move(self, device):
        call("kiln_variable_move", self.handle, device_of(device))

    def to(self, device):
        return Variable(created("kiln_variable_to", self.handle, device_of(device)))

    def backward(self, seed=None, keep_history=False):
        call("kiln_variable_backward", self.handle, seed.handle if seed else None, int(keep_history))


class Layer(Owner):
    release = "kiln_layer_release"

    @staticmethod
    def of(kind, **settings):
        options = options_of(LayerOptions, "kiln_layer_options_init", {"kind": LAYERS.index(kind) + 1, **settings})
        return Layer(created("kiln_layer_create", options))

    def __call__(self, *inputs):
        output = c_void_p()
        call("kiln_layer_forward", self.handle, *handles(inputs), byref(output), c_size_t(1))
        return Variable(output.value)

    def train(self, training=True):
        call("kiln_layer_set_training", self.handle, int(training))

    def tensors(self):
        count, name, is_parameter = c_size_t(), String(), c_int32()
        call("kiln_layer_tensor_count", self.handle, byref(count))
        found = {}
        for index in range(count.value):
            handle = created("kiln_layer_get_tensor", self.handle, c_size_t(index), byref(name), byref(is_parameter))
            found[name.data.decode()] = Variable(handle)
        return found


class Optimizer(Owner):
    release = "kiln_optimizer_release"

    def __init__(self, kind, parameters, **settings):
        settings["kind"] = OPTIMIZERS.index(kind) + 1
        options = options_of(OptimizerOptions, "kiln_optimizer_options_init", settings)
        super().__init__(created("kiln_optimizer_create", options, *handles(parameters)))

    @property
    def info(self):
        return filled(OptimizerInfo, "kiln_optimizer_get_info", self.handle)

    def zero_grad(self):
        call("kiln_optimizer_zero_grad", self.handle)

    def step(self):
        call("kiln_optimizer_step", self.handle)


class Callback:
    """A function of variables that gives one or a list, as a kiln_train_function. It keeps what that raises."""

    def __init__(self, function):
        self.calls, self.error = 0, None

        def relay(_, arguments, count, results, __):
            self.calls += 1
            try:
                given = [Variable(created("kiln_variable_share", c_void_p(arguments[i]))) for i in range(count)]
                outputs = function(*given)
                for i, output in enumerate(outputs if isinstance(outputs, list) else [outputs]):
                    results[i] = created("kiln_variable_share", output.handle)
            except Exception as error:
                self.error = error
                return 1
            return 0

        self.pointer = Function(relay)

    @contextmanager
    def raising(self):
        """If the call into Kiln fails, what the function raised is the reason."""
        self.error = None
        try:
            yield
        except KilnError:
            if self.error:
                raise self.error from None
            raise


class Step(Owner):
    release = "kiln_step_release"

    def __init__(self, optimizer, function, precision=FP32, results=1):
        options = options_of(StepOptions, "kiln_step_options_init", {"precision": precision})
        super().__init__(created("kiln_step_create", optimizer.handle if optimizer else None, options))
        self.callback, self.results = Callback(function), results

    def __call__(self, *arguments):
        results, count = counted(c_void_p, [None] * self.results)
        with self.callback.raising():
            call("kiln_step_run", self.handle, self.callback.pointer, None, *handles(arguments), results, count)
        return Variable(results[0]) if self.results == 1 else [Variable(handle) for handle in results]


class NamedVariable(Structure):
    _fields_ = (("name", String), ("variable", c_void_p))


def string(text):
    return String(text.encode(), len(text.encode()))


def named_variables(variables):
    return counted(NamedVariable, (NamedVariable(string(name), each.handle) for name, each in variables.items()))


class Checkpoint(Owner):
    release = "kiln_checkpoint_release"

    def __init__(self, path):
        super().__init__(created("kiln_checkpoint_open", bytes(path), c_size_t(len(bytes(path)))))

    def restore(self, variables, optimizer=None):
        owner = optimizer.handle if optimizer else None
        call("kiln_checkpoint_restore", self.handle, *named_variables(variables), owner, None, c_size_t(0))


@contextmanager
def modes(flags):
    previous = library().kiln_train_set_modes(flags)
    try:
        yield
    finally:
        library().kiln_train_set_modes(previous)


def seed(number):
    library().kiln_train_seed(c_uint64(number))


def memory(device):
    return filled(Memory, "kiln_train_get_memory", device_of(device))
