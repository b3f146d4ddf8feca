// An image is a CUDA array. This mirrors Image.argument in _images.py.
// NVRTC has no header for textures and surfaces, so their instructions are written out.

#define HETERO_IMAGE_ACCESS HETERO_FUNCTION

// In every instruction, %0 to %3 are a texel's words, %4 is the handle, and %5 to %7 are x, y, and
// z or the layer.
#define HETERO_BY_SHAPE(action)                                                    \
    if constexpr (Axes == 3) { action("3d", "{%5, %6, %7, %7}"); }                 \
    else if constexpr (Axes == 2 && Layered) { action("a2d", "{%7, %5, %6, %6}"); } \
    else if constexpr (Axes == 2) { action("2d", "{%5, %6}"); }                    \
    else if constexpr (Layered) { action("a1d", "{%7, %5}"); }                     \
    else { action("1d", "{%5}"); }

#define HETERO_BY_WIDTH(action, shape, at)                                              \
    if constexpr (sizeof(Texel) == 16) action(shape ".v4.b32", at, "{%0, %1, %2, %3}"); \
    else if constexpr (sizeof(Texel) == 8) action(shape ".v2.b32", at, "{%0, %1}");     \
    else if constexpr (sizeof(Texel) == 4) action(shape ".b32", at, "{%0}");            \
    else if constexpr (sizeof(Texel) == 2) action(shape ".b16", at, "{%0}");            \
    else action(shape ".b8", at, "{%0}")

#define HETERO_WORDS(constraint) \
    constraint(raw.words[0]), constraint(raw.words[1]), constraint(raw.words[2]), constraint(raw.words[3])
#define HETERO_SURFACE_PLACE "l"(surface), "r"(x * int(sizeof(Texel))), "r"(y), "r"(Axes == 1 ? y : z)

#define HETERO_LOAD(form, at, value) \
    asm volatile("suld.b." form ".clamp " value ", [%4, " at "];" \
                 : HETERO_WORDS("+r") : HETERO_SURFACE_PLACE : "memory")
#define HETERO_STORE(form, at, value) \
    asm volatile("sust.b." form ".clamp [%4, " at "], " value ";" \
                 : : HETERO_WORDS("r"), HETERO_SURFACE_PLACE)
#define HETERO_LOAD_ANY(shape, at) HETERO_BY_WIDTH(HETERO_LOAD, shape, at)
#define HETERO_STORE_ANY(shape, at) HETERO_BY_WIDTH(HETERO_STORE, shape, at)

#define HETERO_TEXTURE(form, at) \
    asm("tex." form " {%0, %1, %2, %3}, [%4, " at "];" \
        : HETERO_WORDS("=r") : "l"(texture), "r"(x), "r"(y), "r"(z))
#define HETERO_SAMPLE(shape, at) HETERO_TEXTURE(shape ".v4.u32.f32", at)
#define HETERO_FETCH(shape, at) HETERO_TEXTURE(shape ".v4.u32.s32", at)

template <class Texel> union hetero_texel {
    unsigned words[4];
    Texel texel;
};

struct hetero_image {
    unsigned long long surface;
    unsigned long long textures[6][2];  // by addressing, then nearest and linear
    int size[3];
    unsigned short channel_type, channels;
    unsigned long long padding;

    template <int Axes, bool Layered, class Texel> __device__ Texel load(int x, int y, int z) const {
        hetero_texel<Texel> raw = {};
        HETERO_BY_SHAPE(HETERO_LOAD_ANY)
        return raw.texel;
    }

    template <int Axes, bool Layered, class Texel>
    __device__ void store(int x, int y, int z, Texel texel) const {
        hetero_texel<Texel> raw = {};
        raw.texel = texel;
        HETERO_BY_SHAPE(HETERO_STORE_ANY)
    }

    // A sampler's bits are CLK_*. Indexing by a variable would copy the image to the stack.
    __device__ unsigned long long texture_for(unsigned sampler) const {
        auto row = [&](int index) { return sampler & 0x20 ? textures[index][1] : textures[index][0]; };
        unsigned addressing = sampler & 14;
        if (!(sampler & 1)) return addressing == 4 ? row(1) : row(0);
        return addressing == 4 ? row(3) : addressing == 6 ? row(4) : addressing == 8 ? row(5) : row(2);
    }
};

struct hetero_texture_sampling {
    template <int Axes, bool Layered, class T>
    HETERO_FUNCTION void sample(const hetero_image &image, unsigned sampler, const float *at, int layer,
                                T *colour) {
        unsigned long long texture = image.texture_for(sampler);
        auto bits = [&](int axis) { return axis < Axes ? __float_as_uint(at[axis]) : layer; };
        unsigned x = bits(0), y = bits(1), z = bits(2);
        struct { unsigned words[4]; } raw;
        HETERO_BY_SHAPE(HETERO_SAMPLE)
        for (int i = 0; i < 4; ++i) colour[i] = __builtin_bit_cast(T, raw.words[i]);
    }

    // Integer coordinates go past the sampler, which is quicker.
    template <int Axes, bool Layered, class T>
    HETERO_FUNCTION void fetch(const hetero_image &image, unsigned sampler, const int *at, int layer,
                               T *colour) {
        unsigned long long texture = image.textures[0][0];
        bool is_border = false;
        auto inside = [&](int axis) {
            if (axis >= Axes) return layer;
            is_border |= sampler == 4 && unsigned(at[axis]) >= unsigned(image.size[axis]);
            return max(min(at[axis], image.size[axis] - 1), 0);
        };
        int x = inside(0), y = inside(1), z = inside(2);
        struct { unsigned words[4]; } raw;
        if constexpr (Axes == 1 && !Layered) {  // where an integer would mean linear memory
            x = __float_as_int(x);
            HETERO_BY_SHAPE(HETERO_SAMPLE)
        } else {
            HETERO_BY_SHAPE(HETERO_FETCH)
        }
        for (int i = 0; i < 4; ++i) colour[i] = __builtin_bit_cast(T, is_border ? 0 : raw.words[i]);
    }
};
