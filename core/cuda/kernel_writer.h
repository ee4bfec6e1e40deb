#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "cuda/emit.h"
#include "cuda/helpers.h"
#include "cuda/names.h"
#include "ir/expr_printer.h"
#include "ir/program.h"

namespace tilewright::cuda {

/// Spells one kernel. It decides nothing: each statement has one spelling.
class KernelWriter : ir::ExprPrinter {
 public:
  KernelWriter(const ir::Program& program, const ir::Kernel& kernel, Helpers& helpers, ir::Listing& listing)
      : ExprPrinter(Widths::Exact),
        program_(program),
        kernel_(kernel),
        helpers_(helpers),
        listing_(listing) {}

  void write(const std::string& symbol, KernelForm form);

 private:
  std::string variable(const ir::Var& var) override;
  std::string loaded(const ir::Buffer& buffer, const std::string& index) override;
  std::string function(const ir::Expr& call) override;

  void line(const std::string& text);
  /// `head(arguments)tail`, an argument a line if it is long.
  void call(const std::string& head, const std::vector<std::string>& arguments,
            const std::string& tail = ";");
  std::string element(const ir::Ref& ref);
  std::string address(const ir::Ref& ref) { return "&" + element(ref); }
  std::string parameter(const ir::Parameter& parameter);
  std::string tensor_map(int map);
  std::string descriptor(const ir::Ref& start, std::uint64_t bits);
  /// The helper from_TYPE, to_TYPE or pack_TYPE for the buffer's type.
  std::string conversion(std::string_view verb, const ir::Buffer& buffer);
  /// The values in the buffer's type, as words of 32 bits or fewer.
  std::vector<std::string> packed(const ir::Buffer& buffer, const std::vector<ir::Expr>& values);
  std::string members();
  void declare_shared();
  void declare_members();
  void write_body(const ir::Body& body);

  void write(const ir::For& loop);
  void write(const ir::If& branch);
  void write(const ir::Let& let);
  void write(const ir::Assign& assign);
  void write(const ir::Alloc& alloc);
  void write(const ir::Comment& comment);
  static void write(const ir::Tile& tile);

  // In instructions.cpp.
  void write(const ir::Store& store);
  void write(const ir::Move& move);
  void write(const ir::ConvertPair& pair);
  void write(const ir::AsyncCopy& copy);
  void write(const ir::AsyncStore& store);
  void write(const ir::AtomicIncrement& increment);
  void write(const ir::ShuffleAdd& shuffle);
  void write(const ir::Sync& sync);
  void write(const ir::Barrier& barrier);
  void write(const ir::MbarrierInit& init);
  void write(const ir::MbarrierArrive& arrive);
  void write(const ir::MbarrierWait& wait);
  void write(const ir::TmaLoad& load);
  void write(const ir::TmaStore& store);
  void write(const ir::TmaPrefetch& prefetch);
  void write(const ir::LoadMatrix& load);
  void write(const ir::StoreMatrix& store);
  void write(const ir::Mma& mma);
  void write(const ir::Wgmma& wgmma);
  void write(const ir::TimeStamp& stamp);
  void write(const ir::PinRegisters& pin);

  const ir::Program& program_;
  const ir::Kernel& kernel_;
  Helpers& helpers_;
  ir::Listing& listing_;
  Names names_;
  ir::Origin origin_;
  std::size_t depth_ = 0;
};

}  // namespace tilewright::cuda
