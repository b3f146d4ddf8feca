// Inlining every format into every call would make builds slow.
#define HETERO_IMAGE_ACCESS static __attribute__((noinline, flatten))

// An image is its texels in C order. This mirrors Image.argument in _images.py.
struct hetero_image {
    char *texels;
    int size[3];
    unsigned short channel_type, channels;

    char *address(int x, int y, int z, size_t texel_bytes) const {
        return texels + ((size_t(z) * size[1] + y) * size[0] + x) * texel_bytes;
    }
    template <int Axes, bool Layered, class Texel> Texel load(int x, int y, int z) const {
        return *(Texel *)address(x, y, z, sizeof(Texel));
    }
    template <int Axes, bool Layered, class Texel> void store(int x, int y, int z, Texel texel) const {
        *(Texel *)address(x, y, z, sizeof(Texel)) = texel;
    }
};
