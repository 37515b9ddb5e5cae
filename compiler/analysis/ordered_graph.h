#ifndef HLOD_COMPILER_ANALYSIS_ORDERED_GRAPH_H_
#define HLOD_COMPILER_ANALYSIS_ORDERED_GRAPH_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace hlod {

// A directed acyclic graph that stays topologically ordered while edges are added and nodes are
// merged (Pearce and Kelly's algorithm). Each change searches a bounded number of edges and is
// refused beyond that, so that passes built on it stay linear.
class OrderedGraph {
 public:
  // Nodes are numbered from 0, and start in that order.
  explicit OrderedGraph(int32_t node_count);

  // Returns false, changing nothing, if the edge might close a cycle. One that agrees with the
  // present order always succeeds.
  bool TryAddEdge(int32_t from, int32_t to);

  // Makes one node of two. Returns false, changing nothing, if a path between them might run
  // through a third.
  bool TryMerge(int32_t a, int32_t b);

  // The node that stands for all that were merged with `node`.
  int32_t Find(int32_t node);

  // Sorting the nodes that Find returns by this gives a topological order.
  int32_t RankOf(int32_t node) { return nodes_[Find(node)].rank; }

  const absl::flat_hash_set<int32_t>& SuccessorsOf(int32_t node) { return nodes_[Find(node)].out; }

 private:
  struct Node {
    int32_t rank;
    int32_t parent;
    bool visited = false;
    absl::flat_hash_set<int32_t> in;
    absl::flat_hash_set<int32_t> out;
  };

  bool Collect(int32_t start, int32_t goal, bool forward, std::vector<int32_t>& found);
  bool BringTogether(int32_t early, int32_t late, bool swap);

  std::vector<Node> nodes_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_ORDERED_GRAPH_H_
