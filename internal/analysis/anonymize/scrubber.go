package anonymize

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// A replacement is one word, so that no rule finds anything to hide inside it.
const (
	replacementPrefix = "anon"
	replacementBytes  = 8 // enough that two names in a tree never get the same one
	hexDigits         = "0123456789abcdef"
)

// scrubber has a method for each kind of string. Each returns its argument
// unchanged if the options ask for nothing that concerns it.
type scrubber struct {
	anonymize, stripPaths bool
	mac                   hash.Hash
	hiddenWords           []string // longest first
	// sourceHeaps holds what the recorder's sources declare in the dump that is being filtered.
	sourceHeaps model.Heaps
}

func newScrubber(options Options) scrubber {
	s := scrubber{anonymize: options.Anonymize, stripPaths: options.StripPaths, mac: hmac.New(sha256.New, []byte(options.Key))}
	s.addWords(options.UserNames...)
	return s
}

// hide returns the replacement for all of secret.
func (s *scrubber) hide(secret string) string {
	if !s.anonymize || secret == "" || isReplacement(secret) {
		return secret
	}
	s.mac.Reset()
	s.mac.Write([]byte(secret))
	return replacementPrefix + hex.EncodeToString(s.mac.Sum(nil)[:replacementBytes])
}

func isReplacement(word string) bool {
	digits, ok := strings.CutPrefix(word, replacementPrefix)
	return ok && len(digits) == 2*replacementBytes && consistsOf(digits, hexDigits)
}

func consistsOf(word, alphabet string) bool { return word != "" && strings.Trim(word, alphabet) == "" }

func (s *scrubber) addWords(words ...string) {
	for _, word := range words {
		if s.anonymize && word != "" && !slices.Contains(s.hiddenWords, word) {
			s.hiddenWords = append(s.hiddenWords, word)
		}
	}
	slices.SortStableFunc(s.hiddenWords, func(a, b string) int { return len(b) - len(a) })
}

// words hides the names of users and of the host, in any case, wherever no
// letter or digit adjoins them.
func (s *scrubber) words(text string) string {
	if len(s.hiddenWords) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for i := range len(text) {
		if i < copied || isAlphanumeric(text, i-1) {
			continue
		}
		for _, word := range s.hiddenWords {
			if end := i + len(word); end <= len(text) && !isAlphanumeric(text, end) && strings.EqualFold(text[i:end], word) {
				out.WriteString(text[copied:i])
				out.WriteString(s.hide(text[i:end]))
				copied = end
				break
			}
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// isAlphanumeric reports whether text has an ASCII letter or digit at i.
func isAlphanumeric(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	b := text[i]
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
