extern "C" __global__ void tilewright_pack(tilewright::packing_rules::Layout layout, const void* declared, void* packed) {
  tilewright::packing_rules::pack(layout, declared, packed);
}
