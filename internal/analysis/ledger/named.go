package ledger

// named is a map that is quick while it is small, as most ledgers are, and whose
// storage can be used again.
type named[T any] struct {
	all   []item[T]
	index map[string]int // of all, once there are more than fewItems
}

type item[T any] struct {
	name  string
	value T
}

const fewItems = 16

func (n *named[T]) reset() {
	n.all = n.all[:0]
	clear(n.index)
}

// find returns nil for a new name. The result is valid until one is added.
func (n *named[T]) find(name string) *T {
	if len(n.all) > fewItems {
		if i, found := n.index[name]; found {
			return &n.all[i].value
		}
		return nil
	}
	for i := len(n.all) - 1; i >= 0; i-- {
		if n.all[i].name == name {
			return &n.all[i].value
		}
	}
	return nil
}

// get is find, but adds a new name.
func (n *named[T]) get(name string) *T {
	if value := n.find(name); value != nil {
		return value
	}
	n.all = append(n.all, item[T]{name: name})
	if len(n.all) > fewItems {
		if n.index == nil {
			n.index = map[string]int{}
		}
		for i := len(n.index); i < len(n.all); i++ {
			n.index[n.all[i].name] = i
		}
	}
	return &n.all[len(n.all)-1].value
}
