#include "report/pictures/picture.h"

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "core/error.h"

namespace voxwarp {
namespace {

class GifEncoder {
 public:
  /// The file is complete in `bytes` when the encoder is gone.
  GifEncoder(std::string& bytes, int width, int height)
      : gif_(EGifOpen(&bytes, append, nullptr),
             [](GifFileType* gif) { EGifCloseFile(gif, nullptr); }) {
    if (!gif_) throw std::bad_alloc();
    std::array<GifColorType, 256> greys{};
    for (std::size_t n = 0; n < greys.size(); ++n) {
      greys[n].Red = greys[n].Green = greys[n].Blue = static_cast<GifByteType>(n);
    }
    const ColorMapObject palette{static_cast<int>(greys.size()), 8, false, greys.data()};
    EGifSetGifVersion(gif_.get(), true);
    check(EGifPutScreenDesc(gif_.get(), width, height, 8, 0, &palette));

    constexpr std::array<GifByteType, 3> kLoopForEver{1, 0, 0};
    check(EGifPutExtensionLeader(gif_.get(), APPLICATION_EXT_FUNC_CODE));
    check(EGifPutExtensionBlock(gif_.get(), 11, "NETSCAPE2.0"));
    check(EGifPutExtensionBlock(gif_.get(), kLoopForEver.size(), kLoopForEver.data()));
    check(EGifPutExtensionTrailer(gif_.get()));
  }

  void add(Picture frame, int centiseconds) {
    expect(frame.channels == 1 && frame.width == gif_->SWidth && frame.height == gif_->SHeight,
           "the frames of a GIF must be grey and of one size");
    const GraphicsControlBlock timing{DISPOSE_DO_NOT, false, centiseconds, NO_TRANSPARENT_COLOR};
    std::array<GifByteType, 4> block{};
    EGifGCBToExtension(&timing, block.data());
    check(EGifPutExtension(gif_.get(), GRAPHICS_EXT_FUNC_CODE, block.size(), block.data()));
    check(EGifPutImageDesc(gif_.get(), 0, 0, frame.width, frame.height, false, nullptr));
    check(EGifPutLine(gif_.get(), frame.pixels.data(), static_cast<int>(frame.pixels.size())));
  }

 private:
  static int append(GifFileType* gif, const GifByteType* bytes, int count) {
    static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(bytes), count);
    return count;
  }

  void check(int status) const {
    if (status != GIF_OK) throw RunError("cannot encode a GIF: giflib error {}", gif_->Error);
  }

  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_;
};

}  // namespace

std::string encode_gif(int frames, const std::function<Picture(int)>& draw_frame,
                       int milliseconds_per_frame) {
  // Browsers play anything faster than two hundredths of a second at a tenth.
  const int centiseconds = std::clamp(milliseconds_per_frame / 10, 2, 0xffff);
  std::string bytes;
  {
    const Picture first = draw_frame(0);
    GifEncoder encoder(bytes, first.width, first.height);
    for (int n = 0; n < frames; ++n) encoder.add(n == 0 ? first : draw_frame(n), centiseconds);
  }
  return bytes;
}

std::string encode_jpeg(const Picture& picture, int quality) {
  // libjpeg ends the process on an error, so its conditions are checked here.
  expect((picture.channels == 1 || picture.channels == 3) &&
             std::min(picture.width, picture.height) > 0 &&
             std::max(picture.width, picture.height) <= JPEG_MAX_DIMENSION,
         "a JPEG cannot hold {} x {} x {}", picture.width, picture.height, picture.channels);
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_width = picture.width;
  jpeg.image_height = picture.height;
  jpeg.input_components = picture.channels;
  jpeg.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, TRUE);
  jpeg.optimize_coding = TRUE;
  jpeg_start_compress(&jpeg, TRUE);
  for (std::size_t y = 0; y < jpeg.image_height; ++y) {
    auto* row = const_cast<JSAMPLE*>(&picture.pixels[y * picture.width * picture.channels]);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner(buffer, std::free);
  return {reinterpret_cast<const char*>(buffer), size};
}

}  // namespace voxwarp
