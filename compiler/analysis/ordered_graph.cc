#include "compiler/analysis/ordered_graph.h"

#include <algorithm>
#include <utility>

namespace hlod {
namespace {

constexpr int64_t kSearchBudget = 512;  // Edges, in each direction.

}  // namespace

OrderedGraph::OrderedGraph(int32_t node_count) {
  nodes_.reserve(node_count);
  for (int32_t node = 0; node < node_count; ++node) nodes_.push_back({node, node});
}

int32_t OrderedGraph::Find(int32_t node) {
  while (nodes_[node].parent != node) {
    node = nodes_[node].parent = nodes_[nodes_[node].parent].parent;
  }
  return node;
}

// Gathers the nodes ranked between `start` and `goal` that `start` reaches, or is reached from.
// Fails if one of them leads on to `goal`, or if the budget runs out.
bool OrderedGraph::Collect(int32_t start, int32_t goal, bool forward, std::vector<int32_t>& found) {
  const int32_t limit = nodes_[goal].rank;
  int64_t budget = kSearchBudget;
  bool clear = true;
  for (size_t next = 0; clear && next <= found.size(); ++next) {
    const Node& node = nodes_[next == 0 ? start : found[next - 1]];
    const absl::flat_hash_set<int32_t>& neighbours = forward ? node.out : node.in;
    budget -= std::ssize(neighbours);
    clear = budget >= 0 && (next == 0 || !neighbours.contains(goal));
    if (!clear) break;
    for (int32_t neighbour : neighbours) {
      Node& other = nodes_[neighbour];
      if (other.visited || (forward ? other.rank >= limit : other.rank <= limit)) continue;
      other.visited = true;
      found.push_back(neighbour);
    }
  }
  for (int32_t node : found) nodes_[node].visited = false;
  return clear;
}

// Shares out the ranks again so that all that must precede `late` comes first, then the two nodes,
// then all that must follow `early`.
bool OrderedGraph::BringTogether(int32_t early, int32_t late, bool swap) {
  std::vector<int32_t> after;
  std::vector<int32_t> order;
  if (!Collect(early, late, true, after) || !Collect(late, early, false, order)) return false;
  auto rank = [&](int32_t node) { return nodes_[node].rank; };
  std::ranges::sort(order, {}, rank);
  std::ranges::sort(after, {}, rank);
  order.push_back(swap ? late : early);
  order.push_back(swap ? early : late);
  order.insert(order.end(), after.begin(), after.end());
  std::vector<int32_t> ranks(order.size());
  std::ranges::transform(order, ranks.begin(), rank);
  std::ranges::sort(ranks);
  for (size_t i = 0; i < order.size(); ++i) nodes_[order[i]].rank = ranks[i];
  return true;
}

bool OrderedGraph::TryAddEdge(int32_t from, int32_t to) {
  from = Find(from);
  to = Find(to);
  if (from == to) return true;
  if (nodes_[from].rank > nodes_[to].rank &&
      (nodes_[to].out.contains(from) || !BringTogether(to, from, true))) {
    return false;
  }
  nodes_[from].out.insert(to);
  nodes_[to].in.insert(from);
  return true;
}

bool OrderedGraph::TryMerge(int32_t a, int32_t b) {
  a = Find(a);
  b = Find(b);
  if (a == b) return true;
  if (nodes_[a].rank > nodes_[b].rank) std::swap(a, b);
  if (!BringTogether(a, b, false)) return false;

  // The node with fewer edges hands them over.
  auto degree = [&](int32_t node) { return nodes_[node].in.size() + nodes_[node].out.size(); };
  if (degree(a) < degree(b)) std::swap(a, b);
  nodes_[b].parent = a;
  for (int32_t from : std::exchange(nodes_[b].in, {})) {
    nodes_[from].out.erase(b);
    TryAddEdge(from, a);
  }
  for (int32_t to : std::exchange(nodes_[b].out, {})) {
    nodes_[to].in.erase(b);
    TryAddEdge(a, to);
  }
  return true;
}

}  // namespace hlod
