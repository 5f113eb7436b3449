package heaptable

import (
	"strings"
	"testing"
)

func TestAKeyIsToldFromANameInCode(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "x __proto__ #items _ $ <symbol> utf8Decoder int32 byID MAX_POOL_SIZE _readableState onUnhandledRejectionHandler",
		false: "alice@example.org 4111111111111111 s:Zm9v.YmFy 9f8a7b6c5d4e3f2a e3b0c442-98fc /srv/a.js qZxKpLmWnBvRtYcD kdjfhgqpwoeirutyzmxncbv",
	} {
		for name := range strings.FieldsSeq(names) {
			if isCode(name) != want {
				t.Errorf("isCode(%q) is %v", name, !want)
			}
		}
	}
}
