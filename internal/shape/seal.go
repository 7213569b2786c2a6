package shape

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/schema"
)

// sealer encrypts under a key that is derived from the mask key.
func (s *Shaper) sealer() cipher.AEAD {
	key := sha256.Sum256([]byte("plumline chunk bounds " + s.config.MaskKey))
	block, _ := aes.NewCipher(key[:]) // the size is a valid one
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Seal encrypts the bounds of a chunk, which are stored on the target, if they are values of a masked key.
func (s *Shaper) Seal(t *schema.Table, chunk change.Chunk) change.Chunk {
	if !t.MasksKey() {
		return chunk
	}
	chunk.From, chunk.To = slices.Clone(chunk.From), slices.Clone(chunk.To)
	for _, bound := range [][]string{chunk.From, chunk.To} {
		for i, literal := range bound {
			bound[i] = hex.EncodeToString(s.sealer().Seal(nil, nil, []byte(literal), nil))
		}
	}
	return chunk
}

// Unseal undoes Seal.
func (s *Shaper) Unseal(t *schema.Table, chunks []change.Chunk) ([]change.Chunk, error) {
	if !t.MasksKey() {
		return chunks, nil
	}
	open, aead := slices.Clone(chunks), s.sealer()
	for i := range open {
		chunk := &open[i]
		chunk.From, chunk.To = slices.Clone(chunk.From), slices.Clone(chunk.To)
		for _, bound := range [][]string{chunk.From, chunk.To} {
			for i, text := range bound {
				sealed, _ := hex.DecodeString(text) // what is left of bad text fails to open
				literal, err := aead.Open(nil, nil, sealed, nil)
				if err != nil {
					return nil, fmt.Errorf("the record of the copy of %s does not fit mask_key", t.Name)
				}
				bound[i] = string(literal)
			}
		}
	}
	return open, nil
}
