package tracker

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

const notArray = 1<<64 - 1

func encode(kind byte, texts string, words ...uint64) []byte {
	data := binary.NativeEndian.AppendUint16([]byte{kind, 0}, uint16(len(words)))
	data = binary.NativeEndian.AppendUint32(data, uint32(8*len(words)+len(texts)))
	for _, word := range words {
		data = binary.NativeEndian.AppendUint64(data, word)
	}
	return append(data, texts...)
}

type library struct{}

func (library) Frame(address uint64) *model.Frame { return &model.Frame{Address: address} }

func newTracker() *Tracker {
	return New(Hooks{
		Time:  func(t uint64) time.Duration { return time.Duration(min(t, 1<<62)) },
		Open:  func(string, uint64) agent.Binary { return library{} },
		Pause: func(_, _ time.Duration) {},
	})
}

func (b *Tracker) read(stream []byte) *Tracker {
	for records := NewReader(bytes.NewReader(stream)); ; {
		record, err := records.Next()
		if err != nil {
			return b
		}
		b.Apply(record)
	}
}

var conversation = slices.Concat(
	encode(kindThread, "main\x00", 1),
	encode(kindClass, "[[La/B$$Lambda$1.0x0800;\x00La/Loader;\x00", 2, 3),
	encode(kindMethod, "La/B;\x00run\x00B.java\x00", 3, 8<<32|21, 20),
	encode(kindModule, "libx.so\x00", 4, 0),
	encode(kindStack, "", 5, 0, 3, 8),
	encode(kindStack, "", 6, 0, 3, 11), // the same line
	encode(kindStack, "", 7, 0, 4, 0x10, 3, notArray, 99, 0),
	encode(kindAllocate, "", 0, 1, 5, 1, 2, 100, 9, 0),
	encode(kindAllocate, "", 0, 2, 6, 1, 2, 60, 4, 0),
	encode(kindFree, "", 0, 1), encode(kindFree, "", 0, 1), encode(kindFree, "", 0, 77),
	encode(kindReference, "", 0, 8, 7, 1, 2, 16, notArray, 0),
	encode(kindStatus, "", 1, 3, notArray, 0),
)

func TestEventsGetTheirContexts(t *testing.T) {
	profiles := newTracker().read(conversation).Snapshot(false).Profiles()
	if len(profiles) != 2 || len(profiles[0].Samples) != 1 || profiles[0].Lost != 3 {
		t.Fatalf("got %+v", profiles)
	}
	s := profiles[0].Samples[0]
	got := fmt.Sprintln(s.Stack.Frames[0].Lines, s.Thread, s.Class, s.Loader, s.MinLength.OrZero(), s.MaxLength.OrZero(), s.AllocatedBytes, s.LiveBytes())
	if want := "[{a.B.run B.java 21}] main a.B$$Lambda$1[][] a.Loader #3 4 9 160 60\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if s := profiles[1].Samples[0]; fmt.Sprint(s.Stack.Names()) != "[(cut) a.B.run 0x10]" || s.MinLength.IsKnown() {
		t.Errorf("the reference is %+v at %v", s, s.Stack.Names())
	}
}

func TestNamesAreInModifiedUTF8(t *testing.T) {
	const rocket = "\xed\xa0\xbd\xed\xba\x80" // U+1F680, as two surrogates
	s := newTracker().read(slices.Concat(
		encode(kindThread, rocket+"\x00", 1),
		encode(kindClass, "L"+rocket+";\x00\x00", 2, 0),
		encode(kindMethod, "LA;\x00"+rocket+"\x00A.kt\x00", 3),
		encode(kindStack, "", 5, 0, 3, 0),
		encode(kindAllocate, "", 0, 1, 5, 1, 2, 16, notArray, 0),
	)).Snapshot(false).Profiles()[0].Samples[0]
	if got := fmt.Sprintln(s.Thread, s.Class, s.Stack.Names()); got != "🚀 🚀 [A.🚀]\n" {
		t.Errorf("got %q", got)
	}
}

func TestSampledObjectsOfAnySizeAreEstimatedWithoutBias(t *testing.T) {
	const interval, volume = 4096, 40 << 20
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []uint64{24, 4096, 1 << 20} {
		var stream []byte
		countdown := random.ExpFloat64() * interval
		for tag := range volume / size {
			countdown -= float64(size)
			if countdown < 0 {
				stream, countdown = append(stream, encode(kindAllocate, "", 0, tag, 0, 0, 0, size, notArray, interval)...), random.ExpFloat64()*interval
			}
		}
		if ratio := float64(newTracker().read(stream).Totals().AllocatedBytes) / volume; ratio < 0.97 || ratio > 1.03 {
			t.Errorf("objects of %d bytes are estimated at %.3f of the truth", size, ratio)
		}
	}
}

func TestALongHistoryGrowsCoarserAndLosesNothing(t *testing.T) {
	const objects, limit = 20000, 500
	b := newTracker()
	b.java.history.maxSize = limit
	var stream []byte
	for tag := range uint64(objects) {
		now := tag * uint64(time.Minute)
		stream = append(stream, encode(kindAllocate, "", now, tag, 0, 0, 0, 10, notArray, 0)...)
		if tag%2 == 1 {
			stream = append(stream, encode(kindFree, "", now, tag/2)...)
		}
	}
	profile := b.read(stream).Snapshot(true).Profiles()[0]
	var born, freed, early int64
	for _, life := range profile.Lifetimes {
		born += life.Count
		if life.Freed {
			freed += life.Count
		}
		if life.Born < 10*profile.Grain {
			early += life.Count
		}
	}
	if len(profile.Lifetimes) > limit || born != objects || freed != objects/2 || early != int64(10*profile.Grain/time.Minute)+1 {
		t.Errorf("%d lifetimes of %v hold %d objects, %d freed and %d early", len(profile.Lifetimes), profile.Grain, born, freed, early)
	}
}

func FuzzApply(f *testing.F) {
	f.Add(conversation)
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, profile := range newTracker().read(stream).Snapshot(true).Profiles() {
			for _, sample := range profile.Samples {
				sample.Stack.Names()
				if sample.LiveBytes() < 0 || sample.FreedBytes < 0 {
					t.Errorf("got %+v", sample)
				}
			}
		}
	})
}
