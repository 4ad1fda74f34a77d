package mvcctest

import "math/rand/v2"

// Noise returns random letters, which take as much room in a store as they are long.
func Noise(length int) []byte { return Text(rand.Uint64(), length) }

// Text returns the same letters for the same seed. Objects that share such a text are packed against each other.
func Text(seed uint64, length int) []byte {
	dice, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, length)
	for i := range text {
		text[i] = 'a' + byte(dice.IntN(26))
	}
	return text
}
