package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/table"
)

// The rows of one answer are bounded, since it is held in memory whole.
const (
	defaultRows = 10_000
	maxRows     = 100_000
)

func (s *service) GetTable(
	ctx context.Context, request *controlpb.GetTableRequest,
) (*controlpb.GetTableResponse, error) {
	at, err := explain.ParseAt(cmp.Or(request.GetAt(), string(explain.AtLast)))
	switch {
	case err != nil:
		return nil, invalid("%w", err)
	case !slices.Contains(table.Names(), request.GetTable()):
		return nil, invalid("%q is no table; use %s", request.GetTable(), strings.Join(table.Names(), ", "))
	case request.GetLimit() > maxRows:
		return nil, invalid("the limit is at most %d rows; ask for the rest with offset", maxRows)
	}
	file, err := s.openRecording(request)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	recording, err := (&census.Growing{Open: func() (*os.File, error) { return file, nil }}).Recording()
	if err != nil {
		return nil, failure(err)
	}
	query := explain.Query{Recording: recording, At: at, PID: int(request.GetPid()), Heap: request.GetHeap()}
	if err := query.Check(); err != nil {
		return nil, connect.NewError(connect.CodeNotFound, errors.New(valid(err.Error())))
	}
	return tableResponse(ctx, table.Build(request.GetTable(), query), request.GetOffset(),
		cmp.Or(request.GetLimit(), defaultRows))
}

func (s *service) openRecording(request *controlpb.GetTableRequest) (*os.File, error) {
	if s.host == nil {
		return s.file.Open()
	}
	if request.GetProgram() == "" {
		return nil, invalid("name a program; ListPrograms gives them")
	}
	file, _, err := s.host.Archive().OpenFile(request.GetProgram(), request.GetRecording())
	if errors.Is(err, archive.ErrNotFound) {
		return nil, connect.NewError(connect.CodeNotFound, err)
	}
	return file, err
}

func tableResponse(ctx context.Context, t *table.Table, offset, limit uint32) (*controlpb.GetTableResponse, error) {
	response := &controlpb.GetTableResponse{}
	for _, column := range t.Columns {
		response.Columns = append(response.Columns, column.Name)
	}
	for cells, err := range t.Rows {
		err = cmp.Or(err, ctx.Err())
		switch {
		case err != nil:
			return nil, failure(err)
		case offset > 0:
			offset--
			continue
		case len(response.Rows) == int(limit):
			response.More = true
			return response, nil
		}
		row := &structpb.Struct{Fields: make(map[string]*structpb.Value, len(cells))}
		for i, cell := range cells {
			row.Fields[t.Columns[i].Name] = cellValue(cell)
		}
		response.Rows = append(response.Rows, row)
	}
	return response, nil
}

func cellValue(cell any) *structpb.Value {
	value, err := structpb.NewValue(cell)
	if err != nil {
		// It is nested, or text that is not UTF-8. Cells are plain data, so neither step fails.
		encoded, _ := json.Marshal(cell)
		value = &structpb.Value{}
		_ = value.UnmarshalJSON(encoded)
	}
	return value
}

func (s *service) ListPrograms(
	context.Context, *controlpb.ListProgramsRequest,
) (*controlpb.ListProgramsResponse, error) {
	if s.host == nil {
		return nil, connect.NewError(connect.CodeUnimplemented,
			errors.New("only `memcensus serve` tells programs apart"))
	}
	return &controlpb.ListProgramsResponse{Programs: s.host.ListPrograms()}, nil
}
