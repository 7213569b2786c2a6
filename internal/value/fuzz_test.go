package value

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"runtime/metrics"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// A specimen is a column with its entry in a table map, and one value in each wire format.
type specimen struct {
	column                schema.Column
	mapped, image, result []byte
}

func counted(v string) []byte { return append([]byte{byte(len(v))}, v...) }

func long(v []byte) []byte { return append(le.AppendUint32(nil, uint32(len(v))), v...) }

// deflated is a value of a COMPRESSED column.
func deflated(plain []byte) []byte {
	out := bytes.NewBuffer([]byte{0x89, byte(len(plain))})
	w, _ := flate.NewWriter(out, flate.BestSpeed)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

// binaryContainer builds a small array, or with keys an object, from values that each start with their type.
func binaryContainer(keys []string, values ...[]byte) []byte {
	kind, header := pick[byte](keys != nil, jsonSmallObject, jsonSmallArray), 4+4*len(keys)+3*len(values)
	var entries, body []byte
	for _, key := range keys {
		entries = le.AppendUint16(le.AppendUint16(entries, uint16(header+len(body))), uint16(len(key)))
		body = append(body, key...)
	}
	for _, v := range values {
		if entries = append(entries, v[0]); len(v) == 3 && v[0] < jsonInt32 {
			entries = append(entries, v[1:]...)
		} else {
			entries, body = le.AppendUint16(entries, uint16(header+len(body))), append(body, v[1:]...)
		}
	}
	return slices.Concat(le.AppendUint16(le.AppendUint16([]byte{kind}, uint16(len(values))), uint16(header+len(body))), entries, body)
}

func binaryDocuments() [][]byte {
	opaque := func(code byte, v string) []byte { return append([]byte{jsonOpaque, code}, counted(v)...) }
	scalars := [][]byte{
		{jsonLiteral, 1, 0}, {jsonInt16, 0xff, 0xff}, le.AppendUint64([]byte{jsonUint64}, math.MaxUint64),
		le.AppendUint64([]byte{jsonDouble}, math.Float64bits(1e20)), append([]byte{jsonString}, counted("é\x00\"")...),
		opaque(codeDecimal, "\x04\x02\x8c\x22"), opaque(codeOldTime, "\x00\x00\x00\x01\x10\x00\x00\x00"),
		opaque(codeDate, "\x00\x00\x00\x00\x00\x42\xa5\x19"), opaque(codeBlob, "bytes"),
	}
	return append(scalars, binaryContainer([]string{"a", "bb"}, binaryContainer(nil, scalars...), scalars[1]))
}

func specimens() []specimen {
	text := func(kind schema.Kind, length int64, charset string) schema.Column {
		return schema.Column{Kind: kind, Length: length, Charset: charset}
	}
	labelled := func(kind schema.Kind) schema.Column { return schema.Column{Kind: kind, Labels: []string{"a", "b"}} }
	eight, moment := []byte("\x01\x02\x03\x04\x05\x06\x07\x40"), counted("\xe4\x07\x01\x02\x03\x04\x05")
	clock, point := counted("\x01\x01\x00\x00\x00\x02\x03\x04"), "\xe6\x10\x00\x00\x01\x01\x00\x00\x00"+string(eight)+string(eight)
	documents := binaryDocuments()
	return []specimen{
		{schema.Column{Kind: schema.TinyInt}, []byte{codeTiny}, []byte{1}, []byte{1}},
		{schema.Column{Kind: schema.MediumInt}, []byte{codeInt24}, eight[:3], eight[:4]},
		{schema.Column{Kind: schema.BigInt, Unsigned: true}, []byte{codeLongLong}, eight, eight},
		{schema.Column{Kind: schema.Year}, []byte{codeYear}, []byte{120}, []byte{0xe4, 7}},
		{schema.Column{Kind: schema.Float}, []byte{codeFloat, 4}, eight[4:], eight[4:]},
		{schema.Column{Kind: schema.Double}, []byte{codeDouble, 8}, eight, eight},
		{schema.Column{Kind: schema.Decimal, Length: 4, Scale: 2}, []byte{codeDecimal, 4, 2}, []byte{0x8c, 0x22}, counted("12.34")},
		{schema.Column{Kind: schema.Bit, Length: 12}, []byte{codeBit, 4, 1}, eight[:2], counted("\x01\x02")},
		{text(schema.Char, 4, "utf8mb4"), []byte{codeString, codeString, 16}, counted("é\x00"), counted("é\x00")},
		{text(schema.VarChar, 4, "utf16"), []byte{codeVarChar, 16, 0}, counted("\xd8\x3d\xde\x00"), counted("\xd8\x3d\xde\x00")},
		{text(schema.VarChar, 4, "utf32"), []byte{codeVarChar, 16, 0}, counted("\x00\x00\x00a"), counted("\x00\x00\x00a")},
		{text(schema.Text, math.MaxUint32, "utf8mb4"), []byte{codeCompressedBlob, 4}, long(deflated([]byte("aaaaaaaaaaaa"))), counted("a")},
		{labelled(schema.Enum), []byte{codeString, codeEnum, 1}, []byte{2}, counted("b")},
		{labelled(schema.Set), []byte{codeString, codeSet, 1}, []byte{3}, counted("a,b")},
		{schema.Column{Kind: schema.Binary, Length: 4}, []byte{codeString, codeString, 4}, counted("a"), counted("a\x00\x00\x00")},
		{schema.Column{Kind: schema.Date}, []byte{codeDate}, []byte{0x22, 0xc8, 0x0f}, counted("\xe4\x07\x01\x02")},
		{schema.Column{Kind: schema.DateTime, Scale: 3}, []byte{codeDateTime, 3}, []byte{0x99, 0xa5, 0x44, 0, 0, 0, 10}, moment},
		{schema.Column{Kind: schema.DateTime}, []byte{codeOldDateTime}, le.AppendUint64(nil, 20200102030405), moment},
		{schema.Column{Kind: schema.DateTime, Scale: 6}, []byte{codeOldDateTime}, eight, moment},
		{schema.Column{Kind: schema.Timestamp, Scale: 6}, []byte{codeTimestamp, 6}, eight[:7], moment},
		{schema.Column{Kind: schema.Timestamp, Scale: 1}, []byte{codeOldTimestamp}, eight[:5], moment},
		{schema.Column{Kind: schema.Time, Scale: 2}, []byte{codeTime, 2}, []byte{0x80, 0x10, 0x41, 5}, clock},
		{schema.Column{Kind: schema.Time, Scale: 3}, []byte{codeOldTime}, eight[:5], clock},
		{schema.Column{Kind: schema.Geometry}, []byte{codeGeometry, 4}, long([]byte(point)), counted(point)},
		{schema.Column{Kind: schema.Vector, Length: 2}, []byte{codeVector, 4}, long(eight), counted(string(eight))},
		{schema.Column{Kind: schema.UUID}, []byte{codeString, codeString, 16}, counted(string(eight)), counted(string(eight) + string(eight))},
		{schema.Column{Kind: schema.Inet4}, []byte{codeString, codeString, 4}, counted("\x0a"), counted("\x0a\x00\x00\x00")},
		{schema.Column{Kind: schema.JSON}, []byte{codeJSON, 4}, long(documents[len(documents)-1]), counted(`{"a": "\u0000"}`)},
	}
}

// fuzzCodec is for a table of one column, which is its key, so that alterations print it too.
func fuzzCodec(t *testing.T, c schema.Column, as string) *Codec {
	if c.Name, c.As = "c", as; CheckOverride(&c) != nil {
		c.As = ""
	}
	table := &schema.Table{Columns: []schema.Column{c}, Indexes: []schema.Index{{Name: schema.PrimaryIndex, Columns: []string{"c"}}, {Expressions: 1}}}
	codec, err := NewCodec(context.Background(), table, nil)
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

var overrides = []string{"", "text", "bytea", "boolean"}

// modestly fails if decode allocates out of all proportion to its input.
func modestly(t *testing.T, input int, decode func()) {
	const slack, factor = 8 << 20, 4 << 10 // deflate alone expands a thousandfold
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	decode()
	if metrics.Read(sample); sample[0].Value.Uint64()-before > uint64(slack+factor*input) {
		t.Fatalf("%d bytes of input allocated %d", input, sample[0].Value.Uint64()-before)
	}
}

// requireUsable checks that a decoded row is safe for the functions that trust it.
func requireUsable(t *testing.T, codec *Codec, out []byte, err error) {
	if err != nil {
		if len(out) > 0 {
			t.Fatalf("%q is left after the error %v", out, err)
		}
		return
	}
	_, fields, rest := change.NextRow(out, nil)
	if len(fields) != 1 || len(rest) > 0 {
		t.Fatalf("%q is not one row of one field", out)
	}
	if text := AppendTextRow(nil, codec.table.Columns, out); !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		t.Fatalf("the target would refuse the text %q", text)
	}
	if !fields[0].IsAbsent() && !fields[0].IsPatch() {
		AppendSourceLiteral(nil, &codec.table.Columns[0], fields[0])
	}
}

func TestSpecimensDecode(t *testing.T) {
	for _, s := range specimens() {
		codec := fuzzCodec(t, s.column, "")
		_, resultErr := codec.AppendResultRow(nil, append([]byte{0, 0}, s.result...))
		images, err := codec.Bind(s.mapped[:1], s.mapped[1:])
		if err == nil {
			_, _, _, err = images.AppendNew(nil, append([]byte{0}, s.image...), []byte{1}, false)
		}
		if err = errors.Join(resultErr, err); err != nil {
			t.Errorf("%s: %v", s.column.Kind, err)
		}
	}
}

func TestCompressedSizeIsNotTrusted(t *testing.T) {
	plain := bytes.Repeat([]byte("abc"), 2<<20)
	packed := deflated(plain)[2:]
	var z inflater
	if got, err := z.inflate(append(be.AppendUint32([]byte{0x8c}, uint32(len(plain))), packed...)); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("%d of %d bytes were unpacked: %v", len(got), len(plain), err)
	}
	corrupt := append(be.AppendUint32([]byte{0x8c}, 1e9), make([]byte, 1<<20)...)
	modestly(t, 0, func() {
		if _, err := z.inflate(corrupt); err == nil {
			t.Error("zeros were unpacked")
		}
	})
}

func FuzzRowImage(f *testing.F) {
	all := specimens()
	for i, s := range all {
		f.Add(uint8(i), uint8(i%2), s.mapped[:1], s.mapped[1:], []byte{1}, append([]byte{0}, s.image...), false)
	}
	f.Add(uint8(len(all)-1), uint8(0), []byte{codeJSON, codeTypedArray}, []byte{4, codeLong}, []byte{3},
		slices.Concat([]byte{1, 1, 2}, long(append([]byte{opRemove}, counted("$.a")...))), true)
	f.Fuzz(func(t *testing.T, which, as uint8, types, metadata, present, data []byte, partialJSON bool) {
		codec := fuzzCodec(t, all[int(which)%len(all)].column, overrides[int(as)%len(overrides)])
		modestly(t, len(data), func() {
			images, err := codec.Bind(types, metadata)
			if err != nil {
				return
			}
			out, _, _, err := images.AppendNew(nil, data, present, partialJSON)
			requireUsable(t, codec, out, err)
			// As in an update.
			out, rest, _, err := images.AppendOld(nil, data, present, nil)
			requireUsable(t, codec, out, err)
			out, _, _, err = images.AppendNew(nil, rest, present, partialJSON)
			requireUsable(t, codec, out, err)
		})
	})
}

func FuzzResultRow(f *testing.F) {
	all := specimens()
	for i, s := range all {
		f.Add(uint8(i), uint8(i%2), append([]byte{0, 0}, s.result...))
	}
	f.Fuzz(func(t *testing.T, which, as uint8, packet []byte) {
		codec := fuzzCodec(t, all[int(which)%len(all)].column, overrides[int(as)%len(overrides)])
		modestly(t, len(packet), func() {
			out, err := codec.AppendResultRow(nil, packet)
			requireUsable(t, codec, out, err)
		})
	})
}

func requireDocument(t *testing.T, f change.Field) {
	if text := bytes.TrimPrefix(f.Value(), []byte{jsonbVersion}); !json.Valid(text) {
		t.Fatalf("%q is not JSON", text)
	}
}

func FuzzJSON(f *testing.F) {
	for _, document := range binaryDocuments() {
		f.Add(document, false)
	}
	f.Fuzz(func(t *testing.T, document []byte, asText bool) {
		c := &fuzzCodec(t, schema.Column{Kind: schema.JSON}, pick(asText, "text", "")).columns[0]
		modestly(t, len(document), func() {
			if out, err := c.appendBinaryJSON(nil, document); err == nil {
				requireDocument(t, out)
			}
		})
	})
}

func FuzzPatch(f *testing.F) {
	const old = `{"a": [1, {"b c": null}], "d": "e\""}`
	value := counted(string(binaryContainer(nil, []byte{jsonInt16, 7, 0})))
	f.Add([]byte(old), slices.Concat([]byte{opReplace}, counted(`$.a[last]."b c"`), value, []byte{opRemove}, counted("$.d")))
	f.Add([]byte(old), slices.Concat([]byte{opInsert}, counted("$.a[1]"), value, []byte{opInsert}, counted("$[0].z"), value))
	f.Fuzz(func(t *testing.T, old, diffs []byte) {
		c := &fuzzCodec(t, schema.Column{Kind: schema.JSON}, "").columns[0]
		modestly(t, len(old)+len(diffs), func() {
			// The steps as the binlog has them, and as if they were damaged after decoding.
			patches := []change.Field{change.AppendValue(change.AppendMarker(nil, change.Patch), diffs)}
			if patch, err := c.appendPatch(nil, diffs); err == nil {
				patches = append(patches, patch)
			}
			for _, patch := range patches {
				if out, err := ApplyPatch(nil, change.AppendValue(nil, old), patch); err == nil {
					requireDocument(t, out)
				}
			}
		})
	})
}

// FuzzDecimal also requires that both readers, and the text writer, agree on whatever they accept.
func FuzzDecimal(f *testing.F) {
	f.Add(uint8(4), uint8(2), []byte{0x8c, 0x22})
	f.Add(uint8(20), uint8(9), []byte("\x7e\xff\xff\xff\xfe\xff\xff\xff\xfd"))
	f.Add(uint8(65), uint8(30), []byte("-0012.3400"))
	f.Fuzz(func(t *testing.T, precision, scale uint8, v []byte) {
		if !validDecimal(int(precision), int(scale)) {
			return
		}
		definition := schema.Column{Kind: schema.Decimal, Length: int64(precision), Scale: int(scale)}
		c := &fuzzCodec(t, definition, "").columns[0]
		if field, err := c.appendDecimalText(nil, v); err == nil {
			want, _ := new(big.Rat).SetString(string(v))
			if got, _ := new(big.Rat).SetString(string(AppendText(nil, &definition, field))); got.Cmp(want) != 0 {
				t.Fatalf("%s became %s", v, got.FloatString(int(scale)))
			}
		}
		size := packedSize(int(precision), int(scale))
		if field, err := c.appendPackedDecimal(nil, append(bytes.Clone(v), make([]byte, size)...)[:size]); err == nil {
			text := AppendText(nil, &definition, field)
			if again, err := c.appendDecimalText(nil, text); err != nil || !bytes.Equal(again, field) {
				t.Fatalf("%s is %x when stored and %x when printed (%v)", text, field, again, err)
			}
		}
	})
}
