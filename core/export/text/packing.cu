namespace packing {

@RULES@static __global__ void kernel(Layout layout, const void* declared, void* packed) { pack(layout, declared, packed); }

// Null for a tensor that is read as declared.
static const Form* form_of(int tensor) {
@FORMS@  return nullptr;
}

}  // namespace packing

static bool takes(int64_t b, int64_t m, int64_t n, int64_t k) { return @TAKES@; }

// Whether the sizes along its own axes are those of a tensor that could exist.
static bool is_possible(const packing::Form& form, const long long* sizes) {
  double elements = 1;
  for (const int axis : form.axes) {
    if (axis < 0) continue;
    if (sizes[axis] < 0 || sizes[axis] > kLargestStride) return false;
    elements *= double(sizes[axis] + 1);
  }
  return elements < 1e17;
}

static int64_t packed_bytes(int tensor, int64_t b, int64_t m, int64_t n, int64_t k) {
  const long long sizes[] = {b, m, n, k};
  const packing::Form* form = packing::form_of(tensor);
  return form != nullptr && is_possible(*form, sizes) ? packing::copy_bytes(*form, sizes) : 0;
}

static cudaError_t pack(int tensor, const void* declared, const int64_t* strides, void* packed, int64_t b, int64_t m,
                        int64_t n, int64_t k, cudaStream_t stream) {
  if (packed_bytes(tensor, b, m, n, k) == 0) return cudaSuccess;
  const packing::Form& form = *packing::form_of(tensor);
  const long long sizes[] = {b, m, n, k};
  long long steps[2] = {};
  for (int i = 0; strides != nullptr && i < (form.axes[0] < 0 ? 1 : 2); ++i) {
    steps[i] = strides[i];
    if (steps[i] < 0 || steps[i] * form.bits % 8 != 0) return cudaErrorInvalidValue;
  }
  if (!aligned(declared, (form.bits + 7) / 8) || !aligned(packed, 16)) return cudaErrorInvalidValue;
  const packing::Layout layout = packing::lay_out(form, sizes, strides != nullptr ? steps : nullptr);
  const Launch shape{dim3(packing::kThreads), 1, 0, false, 0};
  return launch(packing::kernel, shape, dim3(packing::blocks_for(layout)), stream, layout, declared, packed);
}

// Where the copy of a tensor lies in the workspace of a call that packs; for the number of tensors, where that ends.
static int64_t copy_offset(int tensor, int64_t b, int64_t m, int64_t n, int64_t k) {
  int64_t offset = workspace_bytes(b, m, n, k);
  for (int i = 0; i < tensor && b != 0 && m != 0 && n != 0 && takes(b, m, n, k); ++i) {
    if (const int64_t bytes = packed_bytes(i, b, m, n, k)) offset = max(offset, @ZEROED@) + 256 + bytes;
  }
  return offset;
}

// Packs into the workspace, once it is known that a kernel takes the call.
static cudaError_t pack_and_run(const Call& call) {
  const auto copy_of = [&](int tensor, const void* declared) {
    const int64_t bytes = packed_bytes(tensor, call.b, call.m, call.n, call.k);
    if (bytes == 0 || call.workspace == nullptr) return bytes == 0 ? const_cast<void*>(declared) : nullptr;
    const int64_t end = copy_offset(tensor + 1, call.b, call.m, call.n, call.k);
    return part_of(call.workspace, max(end - bytes, 0) / 256 * 256);
  };
  const auto pack_one = [&](int tensor, const void* declared, const int64_t* strides) {
    return pack(tensor, declared, strides, copy_of(tensor, declared), call.b, call.m, call.n, call.k, call.stream);
  };
  Call packed = call;
@COPIES@  return run(packed, [&]([[maybe_unused]] const Call& settled) {
@PACKS@    return cudaSuccess;
  });
}

