package job

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/plumline/plumline/internal/config"
)

func readDataX(file *object, options Options) Job {
	job := file.get("job").object()
	setting := job.get("setting").object()
	result := Job{Tool: "DataX", DryRun: setting.get("dryRun").boolean()}
	for _, handler := range []string{"preHandler", "postHandler"} {
		job.unsupported(handler, "the writer's preSql and postSql run before and after the load")
	}
	// These set up the JVM, its plugins, and the forms in which DataX passes times as text.
	file.accept("entry", "plugin", "common")
	setting.accept("jvmOption")
	pace, channels := readSpeed(setting.get("speed"), file.get("core").object(), options.IgnoreSpeed)
	limit := readErrorLimit(setting.get("errorLimit"))

	contents := job.get("content").required().list()
	if len(contents) == 0 {
		return result
	}
	if len(contents) > 1 {
		file.doc.note("job.content has %d entries, and as in DataX only the first runs; give each a file of its own", len(contents))
	}
	content := contents[0].object()
	for _, item := range content.get("transformer").list() {
		transformer := item.object()
		transformer.names()
		name := transformer.get("name").text()
		item.refuse("is %s, and transformers are not supported; %s", shown(name), insteadOfTransformer(name))
	}
	r, w := readReader(content.get("reader").required()), readWriter(content.get("writer").required(), limit)
	if r == nil || w == nil {
		return result
	}
	if r.columns > 0 && len(w.load.Columns) != r.columns && !slices.Contains(w.load.Columns, "*") && len(w.load.Columns) > 0 {
		w.parameter.get("column").refuse("has %d columns, and the reader has %d; they are matched by position", len(w.load.Columns), r.columns)
	}
	if channels > 0 && channels <= len(r.inputs) {
		r.load.SplitBy = "" // DataX never looks at it then, so it may name any column or none
	}
	for _, b := range pair(r, w) {
		b.Snapshot = pace
		result.Branches = append(result.Branches, b.finish())
	}
	// The limit is for the whole job.
	for i := range result.Branches {
		s, n := &result.Branches[i].Snapshot, result.AtOnce()
		s.RowsPerSecond, s.BytesPerSecond = (s.RowsPerSecond+n-1)/n, (s.BytesPerSecond+config.Bytes(n-1))/config.Bytes(n)
		s.Readers = (s.Readers + n - 1) / n
	}
	return result
}

// pair sends all inputs to the writer's one table, or each input to the table in its own place.
func pair(r *reader, w *writer) []*branch {
	if len(w.tables) > 1 && len(w.tables) != len(r.inputs) {
		w.parameter.get("connection").refuse("has %d tables, and the reader has %d tables or queries; give one table, or one for each",
			len(w.tables), len(r.inputs))
		return nil
	}
	var branches []*branch
	for i, table := range w.tables {
		if i == 0 || !table.same(w.tables[i-1].endpoint) {
			branches = append(branches, newBranch(table.endpoint))
		}
		b, inputs := branches[len(branches)-1], r.inputs
		if len(w.tables) > 1 {
			inputs = inputs[i : i+1]
		}
		load := w.loadInto(table)
		load.Select, load.Where, load.SplitBy, load.SourceSession = r.load.Select, r.load.Where, r.load.SplitBy, r.load.SourceSession
		for _, in := range inputs {
			in.Source = b.source(in.endpoint)
			load.From = append(load.From, in.Input)
		}
		b.Loads = append(b.Loads, load)
	}
	return branches
}

// readSpeed takes the job's limits, or else those of a channel times the channels.
func readSpeed(n node, core *object, ignore bool) (s config.Snapshot, channels int) {
	// DataX's manual also writes the bytes alone, as "speed": 1048576.
	if _, alone := n.value.(hujson.Literal); alone {
		n.value = &hujson.Object{Members: []hujson.ObjectMember{{Name: hujson.Value{Value: hujson.String("byte")}, Value: hujson.Value{Value: n.value}}}}
	}
	speed := n.object()
	if slip := speed.get("bytes"); slip.number() > 0 {
		n.doc.note("%s has no effect, as in DataX; the limit is called byte", slip.path)
	}
	core.names() // all the rest sizes DataX's own queues and reports
	perChannel := core
	for _, name := range []string{"transport", "channel", "speed"} {
		perChannel = perChannel.get(name).object()
		perChannel.names()
	}
	speed.accept("batchSize")
	channels = max(speed.get("channel").integer(), speed.get("concurrent").integer(), 0)
	limit := func(name string) int {
		return cmp.Or(max(speed.get(name).integer(), 0), max(perChannel.get(name).integer(), 0)*min(max(channels, 1), 1000))
	}
	rows, bytes := limit("record"), limit("byte")
	s = config.Default().Snapshot
	if throttle := speed.get("throttle"); !ignore && (throttle.empty() || throttle.boolean()) {
		s.RowsPerSecond, s.BytesPerSecond = rows, config.Bytes(bytes)
	}
	if channels > 0 && (!ignore || channels > s.Readers) {
		s.Readers = min(channels, mostReaders)
	}
	return s, channels
}

// readErrorLimit ignores a percentage beside a count, as DataX does.
func readErrorLimit(n node) (limit config.ErrorLimit) {
	o := n.object()
	record, percentage := o.get("record"), o.get("percentage")
	switch rows, share := record.integer(), percentage.number(); {
	case rows < 0:
		record.refuse("cannot be negative")
	case !record.empty():
		limit.Rows = &rows
	case share < 0 || share > 1:
		percentage.refuse("must be from 0 to 1, such as 0.02 for 2%%")
	case !percentage.empty():
		limit.Share = &share
	}
	return limit
}

// plugin returns a plugin's dialect and parameters, or nil if it is none of those named.
func plugin(n node, known map[string]dialect, instead string) (name string, parameter *object) {
	if n.empty() {
		return "", nil
	}
	o := n.object()
	o.accept("parameter")
	name = strings.ToLower(o.get("name").required().text())
	if known[name] == "" {
		if name != "" {
			o.get("name").refuse("is %s, which is not supported; %s", shown(name), instead)
		}
		return "", nil
	}
	parameter = o.get("parameter").object()
	parameter.accept("encoding", "print", "driver", "driverName", "jdbcDriver")
	return name, parameter
}

// server reads where a plugin's connection leads.
func server(name string, want dialect, parameter, connection *object) (endpoint, bool) {
	connection.accept("driver")
	urls := connection.get("jdbcUrl")
	e, ok := urls.alternatives(parameter.get("username").text(), parameter.get("password").verbatim())
	switch {
	case !ok:
	case e.dialect != want:
		urls.refuse("is for %s, which %s does not speak; correct the one or the other", e.dialect, name)
	case e.user == "":
		parameter.get("username").required()
	}
	return e, ok
}

func (n node) statements() []string {
	var statements []string
	for _, item := range n.list() {
		if text := item.sql(); text != "" {
			statements = append(statements, text)
		}
	}
	return statements
}
