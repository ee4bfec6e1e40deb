#include "tile/loop_chain.h"

#include <algorithm>
#include <ranges>

namespace tilewright::lowering {

int depth_of(const LoopChain& chain, LoopId loop) {
  const auto found = std::ranges::find(chain, loop, [](const ChainLoop& link) { return link.origin.loop; });
  return found != chain.end() ? static_cast<int>(found - chain.begin()) : -1;
}

Body assemble(const LoopChain& chain, std::size_t depth) {
  Body inner;
  for (std::size_t i = chain.size(); i-- > depth;) {
    inner = chain[i].before + inner + chain[i].after;
    if (i == depth || !chain[i].loop.var.defined()) continue;
    ir::For loop = chain[i].loop;
    loop.body = std::move(inner);
    inner = statement(std::move(loop), chain[i].origin);
  }
  return inner;
}

Body inside(const LoopChain& loops, Body body) {
  for (const ChainLoop& link : std::views::reverse(loops)) {
    ir::For loop = link.loop;
    loop.body = std::move(body);
    body = statement(std::move(loop), link.origin);
  }
  return body;
}

}  // namespace tilewright::lowering
