package source

import "github.com/memcensus/memcensus/internal/model"

// HeadroomChecker is a Capturer whose heap dumps make the process grow.
type HeadroomChecker interface {
	// CheckHeadroom says which limit a dump might run the process into.
	CheckHeadroom(proc model.Proc) error
}
