package untrusted

import "io"

// Head returns up to limit bytes of a plain file, and whether that is all of it. It
// returns nothing for what cannot be read.
func Head(path string, limit int64) (content []byte, whole bool) {
	file, err := Open("", path)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	content, err = io.ReadAll(io.LimitReader(file, limit))
	return content, err == nil && int64(len(content)) < limit
}
