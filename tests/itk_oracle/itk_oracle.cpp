// What ITK alone makes of a file, for the tests to compare with.
//   itk-oracle copy IMAGE OUT
//   itk-oracle linear|nearest IMAGE OUT FIELD
#include <itkDisplacementFieldTransform.h>
#include <itkImageFileReader.h>
#include <itkImageFileWriter.h>
#include <itkMINCImageIOFactory.h>
#include <itkMetaImageIOFactory.h>
#include <itkNearestNeighborInterpolateImageFunction.h>
#include <itkNiftiImageIOFactory.h>
#include <itkNrrdImageIOFactory.h>
#include <itkResampleImageFilter.h>

#include <iostream>

namespace {

using Image = itk::Image<float, 3>;
using Transform = itk::DisplacementFieldTransform<double, 3>;

Image::Pointer warp(const Image* moving, const std::string& field_path, bool nearest) {
  const auto field = itk::ReadImage<Transform::DisplacementFieldType>(field_path);
  const auto transform = Transform::New();
  transform->SetDisplacementField(field);
  const auto filter = itk::ResampleImageFilter<Image, Image>::New();
  filter->SetInput(moving);
  filter->SetTransform(transform);
  filter->SetOutputParametersFromImage(field);
  if (nearest) filter->SetInterpolator(itk::NearestNeighborInterpolateImageFunction<Image>::New());
  filter->Update();
  return filter->GetOutput();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  itk::Object::GlobalWarningDisplayOff();
  itk::MetaImageIOFactory::RegisterOneFactory();
  itk::MINCImageIOFactory::RegisterOneFactory();
  itk::NiftiImageIOFactory::RegisterOneFactory();
  itk::NrrdImageIOFactory::RegisterOneFactory();
  Image::Pointer image = itk::ReadImage<Image>(words.at(1));
  if (words.at(0) != "copy") image = warp(image, words.at(3), words[0] == "nearest");
  itk::WriteImage(image, words.at(2), /*compress=*/true);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
