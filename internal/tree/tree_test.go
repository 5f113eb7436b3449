package tree

import (
	"slices"
	"strconv"
	"testing"
)

func TestANameHasOneChildHoweverManyThereAre(t *testing.T) {
	root := &Sum{}
	for range 2 {
		for i := range 3 * mostUnindexed {
			Add(root.At(strconv.Itoa(i), "leaf"), 1)
		}
	}
	if len(root.Children) != 3*mostUnindexed || root.Value != 6*mostUnindexed || root.Find("20").Value != 2 {
		t.Errorf("%d children hold %d", len(root.Children), root.Value)
	}
	if root.Prune(); root.Find("20") != nil {
		t.Error("a pruned child is still found")
	}
}

func TestSortingAndChains(t *testing.T) {
	root := &Sum{}
	Add(root.At("small"), 3)
	Add(root.At("a", "b", "y"), -4)
	Add(root.At("a", "b", "x"), -4)
	var order []string
	for node := range SortBySize(root).All() {
		order = append(order, node.Name)
	}
	if want := []string{"", "a", "b", "x", "y", "small"}; !slices.Equal(order, want) {
		t.Errorf("the order is %q, want %q", order, want)
	}
	names, last := root.Find("a").Chain((*Sum).HasLoneChild)
	if want := []string{"a", "b"}; !slices.Equal(names, want) || !slices.Equal(last.Path(), want) {
		t.Errorf("the chain is %q, and ends at %q", names, last.Path())
	}
}
